# yaml-language-server: $schema=../../schemas/package-metadata.json
apiVersion: nyl/v1
kind: PackageMetadata
metadata:
  name: argocd
  version: 1.0.0
  description: ArgoCD with nyl as a plugin
spec:
  parameters:
    type: object
    required: [sidecarImage]
    properties:
      sidecarImage: {type: string, description: "the image built from sidecar/Dockerfile"}
      chartVersion:
        description: Of the argo-cd chart. Without it, only a stand-in for the Application CRD is installed.
        type: string

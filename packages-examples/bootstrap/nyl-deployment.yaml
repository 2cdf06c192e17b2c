# yaml-language-server: $schema=../../schemas/deployment.json
#
# Brings up an empty cluster, ArgoCD included, and then leaves it to ArgoCD:
#
#   nyl apply --env staging
#   nyl argocd handover --env staging
apiVersion: nyl/v1
kind: Deployment
metadata:
  name: bootstrap
spec:
  searchPath: [..]
  prune: true
  values:
    argocd:
      sidecarImage: registry.example.com/nyl-argocd:0.1.0
      # Add chartVersion to install the real ArgoCD in place of a stand-in.
  environments:
    staging:
      values: {replicas: 1, storage: 1Gi}
    prod:
      values: {replicas: 3, storage: 20Gi}

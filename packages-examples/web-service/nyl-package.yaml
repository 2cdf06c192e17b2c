# yaml-language-server: $schema=../../schemas/package-metadata.json
apiVersion: nyl/v1
kind: PackageMetadata
metadata:
  name: web-service
  version: 1.0.0
  description: A stateless HTTP service, with optional secrets and ingress
spec:
  parameters:
    type: object
    required: [image]
    properties:
      image: {type: string, description: "the container image, with its tag"}
      replicas: {type: integer, minimum: 0, default: 1}
      port: {type: integer, minimum: 1, maximum: 65535, default: 8080}
      healthPath: {type: string, default: /}
      env:
        description: Environment variables
        type: object
        additionalProperties: {type: [string, number, boolean]}
        default: {}
      secretEnv:
        description: Environment variables that come from a Secret
        type: object
        additionalProperties: {type: string}
        sensitive: true
        default: {}
      resources:
        type: object
        properties:
          cpu: {type: [string, number], default: 50m}
          memory: {type: string, default: 64Mi}
      ingress:
        description: Leave it out for a service that only the cluster reaches
        type: object
        required: [host]
        properties:
          host: {type: string}
          className: {type: string, default: nginx}

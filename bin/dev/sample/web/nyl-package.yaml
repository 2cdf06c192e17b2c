apiVersion: nyl/v1
kind: PackageMetadata
metadata:
  name: web
spec:
  parameters:
    type: object
    properties:
      replicas: {type: integer, default: 1}
      env: {type: object, sensitive: true}

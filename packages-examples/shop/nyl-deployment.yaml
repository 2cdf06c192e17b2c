# yaml-language-server: $schema=../../schemas/deployment.json
apiVersion: nyl/v1
kind: Deployment
metadata:
  name: shop
spec:
  searchPath: [..]
  values:
    version: "1.27"
    replicas: 1
  environments:
    dev:
      values: {host: shop.dev.example.com}
      secretStores:
        default: {type: Sops, path: secrets/dev.yaml}
    prod:
      values: {host: shop.example.com, replicas: 3}
      secretStores:
        default: {type: Sops, path: secrets/prod.yaml}

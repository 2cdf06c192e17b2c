apiVersion: templating.nyl/v1
kind: HelmChart
spec:
  repository: ../charts
  chart: database
  values:
    storage: {{ Values.storage }}

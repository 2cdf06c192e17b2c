apiVersion: templating.nyl/v1
kind: HelmChart
spec:
  repository: ../charts
  chart: cache
  values:
    password: {{ Values.password }}

apiVersion: templating.nyl/v1
kind: HelmChart
spec:
  {% if Values.chartVersion is defined %}
  repository: https://argoproj.github.io/argo-helm
  chart: argo-cd
  version: {{ Values.chartVersion }}
  {% else %}
  repository: ./
  chart: stand-in
  {% endif %}
  releaseName: argocd
  valuesFiles: [sidecar/repo-server-values.yaml]
  values:
    nyl:
      image: {{ Values.sidecarImage }}

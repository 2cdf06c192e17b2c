{% from "_labels.j2" import labels %}
{% set name = Application.name ~ "-server" %}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ name }}
  labels:
    {{ labels(name) | indent(4) }}
spec:
  replicas: {{ Values.replicas }}
  template:
    spec:
      containers:
        - name: web
          image: "nginx:{{ Values.version | default('1.27') }}"
          {% if Values.env and Environment.name == "dev" %}
          env:
            {% for key, value in Values.env.items() %}
            - {name: {{ key }}, value: {{ value | quote }} }
            {% endfor %}
          {% endif %}
---
apiVersion: templating.nyl/v1
kind: HelmChart
spec:
  repository: ../charts
  chart: cache
  releaseName: {{ name }}
  valuesFiles: [_values.yaml]

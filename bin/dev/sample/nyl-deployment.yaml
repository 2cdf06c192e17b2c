# The build renders this to learn which functions an ordinary render calls: see ../bytecode.js.
# It should use common features, and no rare ones.
apiVersion: nyl/v1
kind: Deployment
metadata:
  name: sample
spec:
  cluster:
    kubeVersion: 1.34.0
  values:
    replicas: 1
    services: [web, api]
  secretStores:
    default: {type: Env, keys: [PASSWORD]}
  environments:
    dev:
      values: {replicas: 2}
---
apiVersion: nyl/v1
kind: Application
metadata:
  name: cache
spec:
  chart: {repository: ./charts, chart: cache}
  namespace: cache
  createNamespace: true
{% for name in Values.services %}
---
apiVersion: nyl/v1
kind: Application
metadata:
  name: {{ name }}
spec:
  package: ./web
  namespace: {{ name }}-{{ Environment.name }}
  dependsOn: [cache]
  values:
    replicas: {{ Values.replicas }}
    env: {CACHE_PASSWORD: {{ Secrets.default.get("PASSWORD") }} }
{% endfor %}

apiVersion: v1
kind: Service
metadata:
  name: {{ tpl "cache" . }}
  labels:
    app: "cache"
spec:
  ports:
    - port: 6379

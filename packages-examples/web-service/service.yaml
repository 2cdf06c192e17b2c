{% from "_labels.j2" import labels %}
apiVersion: v1
kind: Service
metadata:
  name: {{ Application.name }}
spec:
  selector:
    {{ labels(Application.name) | indent(4) }}
  ports:
    - {name: http, port: 80, targetPort: http}
{% if Values.ingress is defined %}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ Application.name }}
spec:
  ingressClassName: {{ Values.ingress.className }}
  rules:
    - host: {{ Values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ Application.name }}
                port: {name: http}
{% endif %}

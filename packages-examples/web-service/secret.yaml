{% if Values.secretEnv %}
apiVersion: v1
kind: Secret
metadata:
  name: {{ Application.name }}
stringData: {{ Values.secretEnv }}
{% endif %}

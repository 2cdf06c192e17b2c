{% from "_labels.j2" import labels %}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ Application.name }}
spec:
  replicas: {{ Values.replicas }}
  selector:
    matchLabels:
      {{ labels(Application.name) | indent(6) }}
  template:
    metadata:
      labels:
        {{ labels(Application.name) | indent(8) }}
      annotations:
        # Rolls the Pods when a secret changes.
        checksum/secrets: {{ Values.secretEnv | tojson | sha256 }}
    spec:
      containers:
        - name: web
          image: {{ Values.image }}
          ports:
            - {name: http, containerPort: {{ Values.port }}}
          readinessProbe:
            httpGet: {port: http, path: {{ Values.healthPath }}}
          resources:
            requests: {{ Values.resources }}
            limits:
              memory: {{ Values.resources.memory }}
          {% if Values.env %}
          env:
            {% for name, value in Values.env.items() %}
            - name: {{ name }}
              value: "{{ value }}"
            {% endfor %}
          {% endif %}
          {% if Values.secretEnv %}
          envFrom:
            - secretRef:
                name: {{ Application.name }}
          {% endif %}

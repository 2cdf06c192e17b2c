#!/bin/sh
# Takes Helm's place in the build, which must work without Helm. It prints what Helm would for charts/cache.
while read -r _; do :; done
echo '---
# Source: cache/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: cache
  labels:
    app: "cache"
spec:
  ports:
    - port: 6379'

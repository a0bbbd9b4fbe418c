apiVersion: v1
kind: Service
metadata:
  # Prometheus takes this as the job's name, which the rules look for.
  name: rocwatch
  labels: {app.kubernetes.io/name: rocwatch}
spec:
  selector: {app.kubernetes.io/name: rocwatch}
  ports:
    - {name: http, port: 9762, targetPort: http}

# Written by render.sh from ../helm/templates/service-monitor.yaml.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rocwatch
  # Add the labels that your Prometheus's serviceMonitorSelector asks for.
  labels:
    app.kubernetes.io/name: rocwatch
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rocwatch}
  endpoints:
    - port: http
      path: /metrics
      interval: 60s
      authorization:
        credentials:
          name: "rocwatch"
          key: token
      # The rules merge replicas that differ only in `instance`. A slice column may also have one
      # of these names.
      relabelings:
        - {action: labeldrop, regex: pod|container|endpoint|service}

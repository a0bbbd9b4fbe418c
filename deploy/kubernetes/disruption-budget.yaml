# Written by render.sh from ../helm/templates/disruption-budget.yaml.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rocwatch
  labels: {app.kubernetes.io/name: rocwatch}
spec:
  maxUnavailable: 1
  # A store that is down makes every pod unready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rocwatch}

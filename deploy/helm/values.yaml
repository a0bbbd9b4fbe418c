image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: rocwatch
  # By default, the chart's appVersion.
  tag: ""
imagePullSecrets: []

# The text of a config with your monitors and receivers: --set-file config=rocwatch.yaml
# The chart adds store, listen, token and external_url. It is text because Helm would read a slice
# named no as false, and 010 as 8.
config: ""
# The text of each file that `config` includes as teams/*.yaml. This gives teams/payments.yaml:
# --set-file teams.payments=teams/payments.yaml
teams: {}
# In place of `config`, a ConfigMap whose key rocwatch.yaml is a whole config. The chart adds
# nothing to it, and cannot roll the pods when it changes.
existingConfigMap: ""

# A Secret with the keys store-url and token. Each of its keys is a file in /etc/rocwatch-secrets.
existingSecret: rocwatch
# What links in notifications start with. This default works through `kubectl port-forward`.
externalUrl: http://127.0.0.1:9762
# Listen on IPv6 in place of IPv4.
ipv6: false

# These two need the Prometheus Operator. Give each the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # The group rocwatch-alerts. Turn it off if a receiver already pages the same people.
  relayAlerts: true

replicas: 2
resources:
  requests: {cpu: 100m, memory: 512Mi}
  # All reads together may take twice the largest source.memory_limit, which is 2 GB by default.
  limits: {memory: 5Gi}

env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
# For files that the config names, such as a baseline or a certificate authority.
extraVolumes: []
extraVolumeMounts: []

# Each key of the Secret named rocwatch is a file in /etc/rocwatch-secrets.
store: ${file:/etc/rocwatch-secrets/store-url}
listen: 0.0.0.0:9762
# What links in notifications start with. This one works through `kubectl port-forward`.
external_url: http://127.0.0.1:9762
token: ${file:/etc/rocwatch-secrets/token}

monitors:
  - name: complaints
    source: {url: "${file:/etc/rocwatch-secrets/predictions-url}", table: predictions}
    columns: {time: created_at, score: score, label: is_complaint}
    slice_by: [segment, channel]

receivers:
  - {name: oncall, type: webhook, url: "${file:/etc/rocwatch-secrets/oncall-url}"}

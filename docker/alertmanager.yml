route:
  receiver: pager
  group_by: [alertname]

receivers:
  # Add your pager's configuration. Until then, alerts show at http://127.0.0.1:9093.
  - name: pager

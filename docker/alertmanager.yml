route:
  receiver: pager
  # Each incident pages by itself, once when it opens and once when it resolves.
  group_by: [alertname, incident]
  routes:
    # Single alarms stay visible here, and page only through their incidents.
    - receiver: nobody
      matchers: ['alertname =~ "HenkaChange|HenkaChangeStorm"']

receivers:
  # Add your pager's configuration. Until then, alerts show at http://127.0.0.1:9093.
  - name: pager
  - name: nobody

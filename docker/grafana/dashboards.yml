apiVersion: 1
providers:
  - name: Henka
    type: file
    options:
      path: /etc/grafana/dashboards

global:
  scrape_interval: 15s
  evaluation_interval: 15s

# Every series that Prometheus scrapes becomes a stream.
remote_write:
  - url: http://henka:8000/api/v1/write
    authorization: {credentials_file: /tokens/write}

rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: henka
    static_configs:
      - targets: [henka:8000]
  # Every replica gives the same series here, so scrape them through one address.
  - job_name: henka-streams
    metrics_path: /metrics/streams
    authorization: {credentials_file: /tokens/read}
    static_configs:
      - targets: [henka:8000]

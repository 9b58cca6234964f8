global:
  scrape_interval: 15s

scrape_configs:
  - job_name: henka
    static_configs:
      - targets: [henka:8000]
  # Every replica gives the same per-stream series, so scrape them through one address.
  - job_name: henka-streams
    metrics_path: /metrics/streams
    authorization:
      credentials_file: /tokens/read
    static_configs:
      - targets: [henka:8000]

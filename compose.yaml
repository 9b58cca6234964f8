services:
  # Makes random tokens, once. Read one with: docker compose exec henka cat /tokens/write
  tokens:
    image: redis:7.4-alpine
    entrypoint:
      - sh
      - -ec
      - for f in /tokens/read /tokens/write /tokens/grafana; do [ -s $$f ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >$$f; done
    volumes:
      - tokens:/tokens

  henka:
    build:
      context: .
      dockerfile: docker/Dockerfile
    environment:
      HENKA_STORE: redis://redis:6379
      HENKA_CONFIG: /etc/henka.toml
      HENKA_READ_TOKEN: "@/tokens/read"
      HENKA_WRITE_TOKEN: "@/tokens/write"
    volumes:
      - tokens:/tokens:ro
      - ./docker/henka.toml:/etc/henka.toml:ro
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      redis:
        condition: service_healthy
      tokens:
        condition: service_completed_successfully
    stop_grace_period: 15s
    restart: unless-stopped

  redis:
    image: redis:7.4-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: redis-cli ping | grep PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.13.4  # long-term support, until July 2027
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./docker/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
      - tokens:/tokens:ro
    depends_on:
      tokens:
        condition: service_completed_successfully
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.34.1
    volumes:
      - ./docker/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    ports:
      - 127.0.0.1:9093:9093
    restart: unless-stopped

  # Sign in as admin, with the password from: docker compose exec grafana cat /tokens/grafana
  grafana:
    image: grafana/grafana:13.3.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /tokens/grafana
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/henka.json
    volumes:
      - ./docker/grafana/datasources.yml:/etc/grafana/provisioning/datasources/henka.yml:ro
      - ./docker/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/henka.yml:ro
      - ./docker/grafana/henka.json:/etc/grafana/dashboards/henka.json:ro
      - tokens:/tokens:ro
    depends_on:
      tokens:
        condition: service_completed_successfully
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped

volumes:
  alertmanager:
  tokens:
  redis:
  prometheus:

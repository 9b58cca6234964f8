services:
  # Makes two random tokens, once. Read one with: docker compose exec henka cat /tokens/write
  tokens:
    image: redis:7.4-alpine
    entrypoint:
      - sh
      - -ec
      - for f in /tokens/read /tokens/write; do [ -s $$f ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >$$f; done
    volumes:
      - tokens:/tokens

  henka:
    build:
      context: .
      dockerfile: docker/Dockerfile
    environment:
      HENKA_STORE: redis://redis:6379
      HENKA_READ_TOKEN: "@/tokens/read"
      HENKA_WRITE_TOKEN: "@/tokens/write"
    volumes:
      - tokens:/tokens:ro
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
    command: redis-server --appendonly yes --appendfsync everysec --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: redis-cli ping | grep PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
      - tokens:/tokens:ro
    depends_on:
      tokens:
        condition: service_completed_successfully
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

volumes:
  tokens:
  redis:
  prometheus:

# The whole stack on one machine. Every port is published on loopback only.
name: assay

services:
  gateway:
    build: {context: .., dockerfile: deploy/Dockerfile, target: gateway}
    environment:
      ASSAY_CLIENT_KEY: ${ASSAY_CLIENT_KEY:?set it in deploy/.env}
      ASSAY_RELAY_KEY: ${ASSAY_RELAY_KEY:?set it in deploy/.env}
      ASSAY_ADMIN_KEY: ${ASSAY_ADMIN_KEY:?set it in deploy/.env}
      ASSAY_LEDGER_URL: postgresql://assay:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/assay
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:50051:50051"]
    volumes:
      # The folder, since a mounted file does not follow an editor that saves by renaming.
      - ./gateway:/etc/assay:ro
      - state:/var/lib/assay
      - artifacts:/var/lib/assay/artifacts
    extra_hosts: ["host.docker.internal:host-gateway"]
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 70s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      triton: {condition: service_started}

  triton:
    build: {context: .., dockerfile: deploy/Dockerfile, target: triton}
    volumes: ["artifacts:/artifacts:ro"]
    shm_size: 256m
    restart: unless-stopped

  envoy:
    image: envoyproxy/envoy:v1.40-latest
    environment:
      ASSAY_RELAY_KEY: ${ASSAY_RELAY_KEY:?set it in deploy/.env}
    ports: ["127.0.0.1:10000:10000"]
    volumes: ["./envoy:/etc/envoy:ro"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    restart: unless-stopped
    depends_on:
      gateway: {condition: service_healthy}

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: assay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, assay]
      interval: 3s
      retries: 20
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    restart: unless-stopped
    depends_on: [prometheus]

volumes:
  artifacts:
  ledger:
  metrics:
  state:

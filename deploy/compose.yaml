# PostgreSQL, two replicas and a proxy. docs/production.md says how to run it.
name: penchant

x-replica: &replica
  build: ..
  command: >-
    serve /model.penchant --state /state --host 0.0.0.0 --refit-every 6h --expire-visitors 30d
  environment:
    PENCHANT_DATABASE_URL: postgresql://penchant@database/penchant
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    PENCHANT_TOKEN: ${PENCHANT_TOKEN:?set PENCHANT_TOKEN}
    PENCHANT_READ_TOKEN:
    PENCHANT_EVENTS_TOKEN:
  volumes:
    - type: bind
      source: ${MODEL:?set MODEL to the full path of a model file}
      target: /model.penchant
      read_only: true
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 1m

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: penchant
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, penchant]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  replica-1: *replica
  replica-2: *replica

  proxy:
    image: caddy:2
    environment:
      REPLICAS: replica-1:8000 replica-2:8000
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    depends_on:
      replica-1:
        condition: service_healthy
      replica-2:
        condition: service_healthy
    restart: unless-stopped

volumes:
  database:

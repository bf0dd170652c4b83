# The whole cluster on one machine: docker compose up. See docs/cluster.md.
# Redis and Postgres publish no port, so their default passwords open nothing to the outside.
name: postsort

x-database: &database
  POSTSORT_DATABASE_URL: postgresql://postsort:${POSTGRES_PASSWORD:-postsort}@postgres:5432/postsort

x-broker: &broker
  POSTSORT_BROKER_URL: redis://:${REDIS_PASSWORD:-postsort}@redis:6379/0

# Taken from the shell or from .env, where they are set. Files that they name go in ./config.
x-reading-options: &reading-options
  POSTSORT_MODEL:
  POSTSORT_COUNTRY:
  POSTSORT_DIGITS:
  POSTSORT_MIN_MARGIN:
  POSTSORT_DIRECTORY:
  POSTSORT_PLAN:
  POSTSORT_BIN_COLUMN:
  POSTSORT_REGION:
  POSTSORT_ROTATE:
  POSTSORT_DUPLEX:
  POSTSORT_AUDIT:

x-postsort: &postsort
  build: .
  init: true
  # The host's own ids let the services read scans that only their owner may read.
  user: ${HOST_UID:-1000}:${HOST_GID:-1000}
  restart: unless-stopped
  logging: &logging
    driver: local

x-ready: &ready
  migrate:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

x-worker: &worker
  <<: *postsort
  command: [worker, --concurrency, "${WORKER_CONCURRENCY:-1}"]
  environment:
    <<: [*database, *broker]
  depends_on: *ready
  healthcheck:
    test: [CMD-SHELL, 'postsort status --format json | grep -q "$$(uname -n)"']
    interval: 30s
    timeout: 20s
    start_period: 30s

services:
  redis:
    image: redis:8-alpine
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:-postsort}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-postsort}
    volumes:
      - redis-data:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 30
    restart: unless-stopped
    logging: *logging

  postgres:
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: postsort
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-postsort}
      POSTGRES_DB: postsort
    shm_size: 256mb
    volumes:
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postsort]
      interval: 2s
      retries: 30
    restart: unless-stopped
    logging: *logging

  migrate:
    <<: *postsort
    command: [migrate]
    environment: *database
    depends_on:
      postgres:
        condition: service_healthy
    restart: "no"

  # docker compose up --scale worker=N
  worker: *worker

  # Compose scales back any service that `run` depends on, so the producer depends on this one.
  first-worker: *worker

  review:
    <<: *postsort
    command: [review, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: [*database, *broker, *reading-options]
      POSTSORT_REVIEW_URL:
      POSTSORT_IMAGE_DAYS:
    volumes:
      - ./config:/config:ro
    ports:
      - 127.0.0.1:8000:8000
    depends_on: *ready
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)
      interval: 10s
      start_period: 30s

  watch:
    <<: *postsort
    command: [watch, /inbox]
    environment:
      <<: [*database, *broker, *reading-options]
    volumes:
      - ./inbox:/inbox:ro
      - ./config:/config:ro
    depends_on: &ready-with-a-worker
      <<: *ready
      first-worker:
        condition: service_healthy
    healthcheck:
      test: [CMD-SHELL, test -r /inbox && postsort status > /dev/null]
      interval: 60s
      timeout: 20s
      start_period: 30s

  # Any command: docker compose run --rm producer demo. The profile keeps it out of `up`.
  producer:
    <<: *postsort
    profiles: [tools]
    command: [status]
    environment:
      <<: [*database, *broker, *reading-options]
      POSTSORT_REVIEW_URL:
    volumes:
      - ./config:/config:ro
    depends_on: *ready-with-a-worker
    restart: "no"

volumes:
  postgres-data:
  redis-data:

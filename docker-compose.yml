# PostgreSQL, the memory service and the task service. docs/operations.md is the manual.

x-legwork: &legwork
  image: ${LEGWORK_IMAGE:-legwork:local}
  pull_policy: never
  restart: unless-stopped
  # Reaps the processes that MCP servers leave behind.
  init: true
  read_only: true
  tmpfs:
    - /data:uid=10001,gid=10001,mode=0700
    - /tmp
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  logging: &logging
    driver: json-file
    options: { max-size: 10m, max-file: "5" }

# A variable with no value here is passed on if the shell or .env sets it.
x-environment: &environment
  LEGWORK_DATABASE_URL_FILE: /secrets/database.url
  LEGWORK_SERVICE_TOKEN_FILE: /secrets/service.token
  LEGWORK_LOG:
  LEGWORK_LOG_FORMAT:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:

x-task: &task
  <<: *legwork
  command: [serve, task]
  environment:
    <<: *environment
    LEGWORK_ADMIN_KEY_FILE: /secrets/admin.key
    LEGWORK_MEMORY_URL: http://memory:50052
    OTEL_SERVICE_NAME: legwork-task
    ANTHROPIC_API_KEY:
    ANTHROPIC_BASE_URL:
    LEGWORK_MODEL:
    LEGWORK_MAX_RUNS:
    LEGWORK_LEASE:
    LEGWORK_RETENTION:
    LEGWORK_ALLOW_PRIVATE_HOST:
  volumes:
    - secrets:/secrets:ro
  depends_on:
    postgres: { condition: service_healthy }
    memory: { condition: service_healthy }

services:
  # Makes the secrets at the first start, and ends. It also builds the image that the others run.
  secrets:
    image: ${LEGWORK_IMAGE:-legwork:local}
    build:
      context: .
      args:
        # Spelled out, because Compose 1 passes an unset one on as empty.
        RUST_IMAGE: ${RUST_IMAGE:-rust:1.95-bookworm}
        RUNTIME_IMAGE: ${RUNTIME_IMAGE:-debian:bookworm-slim}
        CARGO_PROFILE_RELEASE_LTO: ${CARGO_PROFILE_RELEASE_LTO:-true}
    network_mode: none
    healthcheck: { disable: true }
    working_dir: /secrets
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        keep() { [ -s "$$1" ] || { echo "$$2" >new && sync new && mv new "$$1"; }; }
        for name in admin.key service.token postgres.password; do
          keep "$$name" "lw_$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
        done
        keep database.url "postgres://legwork:$$(cat postgres.password)@postgres/legwork"
    volumes:
      - secrets:/secrets

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    restart: unless-stopped
    environment:
      POSTGRES_USER: legwork
      POSTGRES_PASSWORD_FILE: /secrets/postgres.password
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    shm_size: 256m
    stop_grace_period: 1m
    logging: *logging
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on the socket too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=legwork]
      interval: 3s
      timeout: 5s
      start_period: 2m
    depends_on:
      secrets: { condition: service_completed_successfully }

  memory:
    <<: *legwork
    command: [serve, memory]
    environment:
      <<: *environment
      LEGWORK_MEMORY_LISTEN: 0.0.0.0:50052
      OTEL_SERVICE_NAME: legwork-memory
      LEGWORK_EMBEDDER:
      HF_ENDPOINT:
      HF_TOKEN:
    volumes:
      - secrets:/secrets:ro
      - models:/cache
    healthcheck:
      test: [CMD, legwork, health, "127.0.0.1:50052"]
      interval: 3s
      timeout: 6s
      start_period: 2m
    depends_on:
      postgres: { condition: service_healthy }

  task:
    <<: *task
    ports:
      - 127.0.0.1:${LEGWORK_PORT:-50051}:50051
      - 127.0.0.1:${LEGWORK_CONSOLE_PORT:-8080}:8080

  # More task services. They share the queue with `task`, and publish nothing.
  replica:
    <<: *task
    deploy:
      replicas: ${LEGWORK_REPLICAS:-0}

volumes:
  secrets:
  postgres:
  models:

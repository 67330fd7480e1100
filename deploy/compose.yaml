# A fleet on one machine. Copy .env.example to .env and fill it in; docs/how-to/deploy.md has the rest.
name: tierwork

x-database: &database
  TIERWORK_DATABASE_URL: postgresql://tierwork:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/tierwork
x-broker: &broker
  TIERWORK_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
# The exporter needs the workers' settings too, since an alert compares the day's cost with the budget.
x-settings: &settings
  TIERWORK_DAILY_BUDGET_USD: ${TIERWORK_DAILY_BUDGET_USD:-}
  TIERWORK_SERVE__PUBLIC_URL: ${TIERWORK_SERVE__PUBLIC_URL:-http://127.0.0.1:8420}

x-tierwork: &tierwork
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

# Workers have no port or name, and share their one volume, so any of them can be scaled.
x-worker: &worker
  <<: *tierwork
  environment:
    <<: [*database, *broker, *settings]
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:?set it in deploy/.env}
  volumes: ["tools:/var/lib/tierwork/cache/tools"]
  stop_grace_period: 45m  # the longest turn: a 30-minute reply, then a 10-minute command
  healthcheck:
    test: [CMD, tierwork, health]
    interval: 30s
    timeout: 20s
    start_period: 60s

services:
  planner:
    <<: *worker
    command: worker --queue planner --concurrency 4 --json
  low:
    <<: *worker
    command: worker --queue low --concurrency 8 --json
  medium:
    <<: *worker
    command: worker --queue medium --concurrency 8 --json
  high:
    <<: *worker
    command: worker --queue high --concurrency 4 --json
  review:  # it also runs the sweeper, so keep at least one
    <<: *worker
    command: worker --queue review --concurrency 4 --json
  forge:  # it alone gets the repositories' credentials, and it has no key for a model
    <<: *worker
    command: worker --queue forge --concurrency 8 --json
    environment:
      <<: [*database, *broker, *settings]
      TIERWORK_REPOSITORIES: ${TIERWORK_REPOSITORIES:-}
    volumes: []

  console:
    <<: *tierwork
    command: serve --address 0.0.0.0 --port 8420
    environment:
      <<: [*database, *broker, *settings]
      TIERWORK_SERVE__TOKENS: ${TIERWORK_SERVE__TOKENS:-}
    ports: ["127.0.0.1:8420:8420"]

  flower:
    <<: *tierwork
    command: flower --address 0.0.0.0 --port 5555
    environment:
      <<: *broker
      FLOWER_BASIC_AUTH: ${FLOWER_BASIC_AUTH:?set it in deploy/.env}
    ports: ["127.0.0.1:5555:5555"]

  metrics:
    <<: *tierwork
    command: metrics --address 0.0.0.0 --port 9464
    environment:
      <<: [*database, *settings]
    ports: ["127.0.0.1:9464:9464"]

  postgres:
    image: postgres:17
    command: postgres -c max_connections=300
    restart: unless-stopped
    environment:
      POSTGRES_USER: tierwork
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that first sets up the database listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, tierwork]
      interval: 5s
      start_period: 60s

  redis:  # it keeps nothing: the sweeper sends again what a restart loses
    image: redis:7
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

volumes:
  database:
  tools:

# A fleet on one machine. Run scripts/prepare-compose first; docs/deploying.md has the rest.
name: nightmend

x-settings: &settings
  NIGHTMEND_DATABASE_URL: postgres://nightmend:${POSTGRES_PASSWORD:?run scripts/prepare-compose}@postgres/nightmend
  NIGHTMEND_BROKER_URL: amqp://nightmend:${RABBITMQ_PASSWORD:?run scripts/prepare-compose}@rabbitmq
  NIGHTMEND_REDIS_URL: redis://:${REDIS_PASSWORD:?run scripts/prepare-compose}@redis
  NIGHTMEND_CONFIG: /etc/nightmend.toml
  NIGHTMEND_LOG_FORMAT: json
  NIGHTMEND_LISTEN: 0.0.0.0:9090

x-role: &role
  image: nightmend
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 45s
  environment: *settings
  configs: [{source: settings, target: /etc/nightmend.toml}]
  healthcheck:
    test: [CMD, nightmend, ready]
    interval: 10s
    start_period: 60s
  depends_on:
    postgres: {condition: service_healthy}
    rabbitmq: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  api:
    <<: *role
    build: .
    command: [api]
    env_file: server.env
    environment:
      <<: *settings
      NIGHTMEND_LISTEN: 0.0.0.0:8090
      NIGHTMEND_METRICS_LISTEN: 0.0.0.0:9090
    ports: ["127.0.0.1:8090:8090"]

  scheduler:
    <<: *role
    command: [scheduler]
    env_file: server.env

  worker:
    <<: *role
    command: [worker]
    scale: ${WORKERS:-2}
    env_file: worker.env
    environment:
      <<: *settings
      NIGHTMEND_SANDBOX_KIND: docker
    group_add: ["${DOCKER_GID:?run scripts/prepare-compose}"]
    volumes:
      # With no name, each worker gets a volume of its own.
      - /var/lib/nightmend
      - /var/run/docker.sock:/var/run/docker.sock

  # Built and never started.
  sandbox:
    image: nightmend-sandbox
    build: {context: images, dockerfile: sandbox.Dockerfile}
    scale: 0

  postgres:
    image: postgres:17
    restart: unless-stopped
    # Each process keeps up to eight connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: nightmend
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, since its socket also answers while the database is first being made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nightmend]
      interval: 5s
      start_period: 60s

  rabbitmq:
    image: rabbitmq:4
    restart: unless-stopped
    # It keeps its data under its host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: nightmend
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 10s
      start_period: 60s

  # It holds nothing that cannot be lost, so it has no volume.
  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.time=90d]
    volumes:
      - prometheus:/prometheus
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./helm/nightmend/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run scripts/prepare-compose}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/last-night.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/nightmend.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/nightmend.yaml:ro
      - ./helm/nightmend/dashboards:/etc/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 60s

configs:
  settings: {file: ./fleet.toml}

volumes: {postgres: {}, rabbitmq: {}, prometheus: {}, grafana: {}}

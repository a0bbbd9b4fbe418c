# The whole stack, on a year of demo data: docker compose -f deploy/compose.yaml up --build
# Nothing here asks for a login, so every port is published on loopback only.
name: rocwatch

x-rocwatch: &rocwatch
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-rocwatch-demo}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-prometheus: &prometheus
  image: prom/prometheus:v3.5.0

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rocwatch
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that initialises the volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rocwatch]
      interval: 2s
      retries: 60

  # Writes the demo's predictions, evaluates them, and exports that year for Prometheus.
  seed:
    <<: *rocwatch
    entrypoint: [sh, -ec]
    command:
      - |
        rocwatch demo --source-url postgresql://rocwatch@postgres/rocwatch
        rocwatch run
        rocwatch backfill > /var/lib/rocwatch/history.om
    volumes:
      - ./compose/rocwatch.yaml:/etc/rocwatch/rocwatch.yaml:ro
      - history:/var/lib/rocwatch
    depends_on:
      postgres: {condition: service_healthy}

  # Loads that year into Prometheus, unless Prometheus has run before.
  load-history:
    <<: *prometheus
    entrypoint: [sh, -ec]
    command:
      - |
        test -d /prometheus/wal || promtool tsdb create-blocks-from openmetrics --max-block-duration=744h /history/history.om /prometheus
    volumes: ["history:/history:ro", "prometheus:/prometheus"]
    depends_on:
      seed: {condition: service_completed_successfully}

  rocwatch:
    <<: *rocwatch
    restart: unless-stopped
    stop_grace_period: 15s
    ports: ["127.0.0.1:9762:9762"]
    volumes: ["./compose/rocwatch.yaml:/etc/rocwatch/rocwatch.yaml:ro"]
    depends_on:
      seed: {condition: service_completed_successfully}

  prometheus:
    <<: *prometheus
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # Links in alerts would otherwise name the container, which no browser can find.
      - --web.external-url=http://127.0.0.1:9090
      # The default of 15 days would keep two weekly windows.
      - --storage.tsdb.retention.time=2y
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    depends_on:
      load-history: {condition: service_completed_successfully}

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://127.0.0.1:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./compose/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/rocwatch.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/rocwatch.yml:ro
      - ./compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/rocwatch.yml:ro
      - ./grafana/rocwatch.json:/etc/grafana/dashboards/rocwatch.json:ro

volumes:
  alertmanager:
  history:
  postgres:
  prometheus:

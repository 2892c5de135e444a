# A fleet: PostgreSQL, Mosquitto, and any number of ingest and worker processes. See docs/deployment.md.
#
#   WATTSPLIT_HOST_NAME=energy.example.org docker compose up --detach --scale worker=2
name: wattsplit

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile, target: service}
  user: "10001:10001"
  stop_grace_period: 30s
  volumes: ["keys:/data"]
  environment:
    PGPASSFILE: /data/pgpass
    WATTSPLIT_DATA_DIR: /data
    WATTSPLIT_DATABASE_URL: postgresql://wattsplit@postgres:5432/wattsplit
    WATTSPLIT_BROKER_URL: mqtt://broker:1883
    WATTSPLIT_PUBLIC_BROKER_URL: mqtts://:8883
    WATTSPLIT_HOST_NAME: ${WATTSPLIT_HOST_NAME:-localhost}
    WATTSPLIT_RETENTION_DAYS: ${WATTSPLIT_RETENTION_DAYS:-0}
    WATTSPLIT_NOTIFY_CHANNELS: ${WATTSPLIT_NOTIFY_CHANNELS:-}
    WATTSPLIT_PULSE_FILE: /tmp/pulse
  depends_on:
    postgres: {condition: service_healthy}
    broker: {condition: service_healthy}
  healthcheck:
    test: ["CMD-SHELL", "find /tmp/pulse -mmin -1 | grep -q ."]
    interval: 15s
    start_period: 60s

services:
  secrets:
    <<: *service
    command: [wattsplit, prepare-fleet, --broker-dir, /broker, --postgres-dir, /postgres]
    restart: "no"
    volumes: ["keys:/data", "broker:/broker", "postgres-password:/postgres"]
    depends_on: {}
    healthcheck: {disable: true}

  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    shm_size: 256m
    tmpfs: [/tmp, "/run/postgresql:mode=1777"]
    volumes: ["database:/var/lib/postgresql/data", "postgres-password:/postgres:ro"]
    environment:
      POSTGRES_USER: wattsplit
      POSTGRES_PASSWORD_FILE: /postgres/password
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, wattsplit]
      interval: 5s
      start_period: 60s

  broker:
    <<: *confined
    build: {context: ., dockerfile: deploy/Dockerfile, target: broker}
    command: [mosquitto, -c, /etc/mosquitto/mosquitto.conf]
    user: "10001:10001"
    ports: ["8883:8883"]
    volumes: ["broker:/broker"]
    ulimits: {nofile: 100000}
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/1883"]
      interval: 15s

  ingest:
    <<: *service
    command: [wattsplit, ingest]

  worker:
    <<: *service
    command: [wattsplit, worker]

  api:
    <<: *service
    command: [wattsplit, api, --lan, 0.0.0.0]
    ports: ["8443:8443"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      start_period: 60s

volumes:
  keys:
  broker:
  postgres-password:
  database:

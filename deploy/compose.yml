# Two replicas behind a TLS proxy. docs/operations.md has the steps. From the project's root:
#   docker compose --env-file .env --file deploy/compose.yml up --detach
name: enterprise-gateway

x-gateway: &gateway
  build: ..
  env_file: ../.env
  environment:
    PUBLIC_URL: ${PUBLIC_URL:?Set PUBLIC_URL in .env}
    SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY in .env}
    DATABASE_URL: postgres://gateway:${DATABASE_PASSWORD:?Set DATABASE_PASSWORD in .env}@postgres:5432/gateway
    DATABASE_ADMIN_PASSWORD: ""
    REDIS_URL: redis://valkey:6379/0
    # Reachable on this network only: the proxy does not pass it on.
    METRICS_HOST: 0.0.0.0
    METRICS_PORT: "9100"
  volumes:
    # Whichever replica runs the jobs writes the audit archives here.
    - data:/data
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *gateway
  command: ["serve", "--host", "0.0.0.0", "--workers", "2"]
  restart: unless-stopped
  # Lets the slowest tool's call end.
  stop_grace_period: 200s
  depends_on:
    migrate:
      condition: service_completed_successfully
    valkey:
      condition: service_started

services:
  gateway-1: *replica
  gateway-2: *replica

  migrate:
    <<: *gateway
    command: ["migrate"]
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  proxy:
    image: nginx:1.28
    restart: unless-stopped
    ports:
      - 80:80
      - 443:443
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on:
      gateway-1:
        condition: service_healthy
      gateway-2:
        condition: service_healthy

  postgres:
    image: postgres:16
    restart: unless-stopped
    # Frees the locks of a replica that vanishes in the middle of a transaction.
    command: ["postgres", "-c", "tcp_keepalives_idle=10", "-c", "tcp_keepalives_interval=5", "-c", "tcp_keepalives_count=3"]
    environment:
      POSTGRES_PASSWORD: ${DATABASE_ADMIN_PASSWORD:?Set DATABASE_ADMIN_PASSWORD in .env}
      DATABASE_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./create-database.sql:/docker-entrypoint-initdb.d/create-database.sql:ro
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "gateway"]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:8
    restart: unless-stopped
    command: ["valkey-server", "--save", ""]

volumes:
  data:
  postgres:

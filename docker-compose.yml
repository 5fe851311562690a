# The demo on PostgreSQL: `docker compose up`, then open http://127.0.0.1:8000.
# Anyone who reaches it can sign in as anyone, so it is published on loopback only.
# For production, see deploy/compose.yml.
name: enterprise-gateway-demo

services:
  gateway:
    build: .
    command: ["demo", "--host", "0.0.0.0"]
    environment:
      DATABASE_URL: postgres://gateway:demo@postgres:5432/gateway
      PUBLIC_URL: http://127.0.0.1:${DEMO_PORT:-8000}
    ports:
      - 127.0.0.1:${DEMO_PORT:-8000}:8000
    volumes:
      # Holds the generated key that seals the audit log.
      - data:/data
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: gateway
      POSTGRES_PASSWORD: demo
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the image's first, temporary server answers on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "gateway"]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:

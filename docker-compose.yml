# The secrets come from the environment or from .env, and have no defaults:
#   for name in RIDGEID_TOKEN RAY_AUTH_TOKEN POSTGRES_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done > .env
#   docker compose up --build --scale worker=4      add --profile gpu before `up` for a GPU worker
name: ridgeid

x-node: &node
  build: {context: ., target: cpu}
  init: true
  restart: unless-stopped
  shm_size: 8gb  # Ray's object store; only what is used takes memory
  environment: &ray
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random secret}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ridgeid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ridgeid]
      interval: 2s
      retries: 30

  head:
    <<: *node
    command: [ridgeid, worker, "head:6379", --head, --cpus=0]

  worker:
    <<: *node
    command: [ridgeid, worker, "head:6379"]
    depends_on: [head]

  gpu-worker:
    <<: *node
    build: {context: ., target: cuda}
    profiles: [gpu]
    command: [ridgeid, worker, "head:6379"]
    depends_on: [head]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  service:
    <<: *node
    command: [ridgeid, serve, --host=0.0.0.0, --port=8000, "--ray-address=head:6379"]
    environment:
      <<: *ray
      RIDGEID_TOKEN: ${RIDGEID_TOKEN:?set it to a long random secret}
      RIDGEID_DATABASE_URL: postgresql://ridgeid@database/ridgeid
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
      RIDGEID_ALLOWED_HOSTS: ${RIDGEID_ALLOWED_HOSTS:-}
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 20s
    depends_on:
      database: {condition: service_healthy}
      head: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz').raise_for_status()"]
      start_period: 60s

volumes:
  database:

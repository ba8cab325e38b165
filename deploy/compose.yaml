# A scheduler, two workers, an object store and a fit, on one machine. From this folder:
#
#   export STORE_SECRET=$(openssl rand -hex 20)
#   docker compose build
#   docker compose run --rm fit
#   DATA=~/lab docker compose run --rm fit ssel-dask fit /data/soil.csv --responses Cd,Co,Cu --out s3://ssel/soil
#   docker compose down
#
# Whoever reaches a scheduler can run code on it, so its port is not published.
name: ssel-dask

x-ssel-dask: &ssel-dask
  image: ssel-dask
  pull_policy: never
  init: true
  cap_drop: [ALL]

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ssel
  AWS_SECRET_ACCESS_KEY: ${STORE_SECRET:?set it to a long random text}

x-environment: &environment
  <<: *credentials
  AWS_ENDPOINT_URL: http://store:8333
  DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786

services:
  store:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -master.volumePreallocate=false
      - -s3
      # Only S3 asks for credentials, so the other services stay inside the container.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["runs:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      retries: 40

  bucket:
    <<: *ssel-dask
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('ssel', exist_ok=True)"]
    environment: *environment
    depends_on:
      store: {condition: service_healthy}

  scheduler:
    <<: *ssel-dask
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [dask, scheduler]
    ports: ["127.0.0.1:8787:8787"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
      interval: 3s
      retries: 40

  worker:
    <<: *ssel-dask
    command: [dask, worker, --nthreads, "1", --memory-limit, 4GiB]
    environment: *environment
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      scheduler: {condition: service_healthy}

  fit:
    <<: *ssel-dask
    command: [ssel-dask, demo, --out, "s3://ssel/demo"]
    environment: *environment
    volumes: ["${DATA:-.}:/data:ro"]
    depends_on:
      bucket: {condition: service_completed_successfully}
      worker: {condition: service_started}

volumes:
  runs:

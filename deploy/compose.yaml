# RabbitMQ, an S3 server and the five workers on one machine. docs/install.md shows how to use it.
#
# A .env file beside this one sets RABBITMQ_PASSWORD, S3_SECRET_KEY and PHOTOS. None has a default.
name: tagmill

x-keys: &keys
  AWS_ACCESS_KEY_ID: tagmill
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in deploy/.env, to the output of openssl rand -hex 16}

x-photos: &photos
  type: bind
  source: ${PHOTOS:?set it in deploy/.env, to the folder of images}
  target: /photos
  read_only: true
  bind: {create_host_path: false}

x-tagmill: &tagmill
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    rabbitmq: {condition: service_healthy}
    s3: {condition: service_started}
  environment:
    <<: *keys
    AWS_ENDPOINT_URL: http://s3:8333
    TAGMILL_STORE: s3://tagmill/store
    TAGMILL_QUEUE: amqp://tagmill:${RABBITMQ_PASSWORD:?set it in deploy/.env, to the output of openssl rand -hex 16}@rabbitmq:5672/%2f
    HF_HOME: /home/nonroot/huggingface

x-worker: &worker
  <<: *tagmill
  restart: unless-stopped
  # Longer than task_deadline, so that a worker can finish the tasks in hand.
  stop_grace_period: 630s

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    # Its data is kept under its host name.
    hostname: rabbitmq
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: tagmill
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?set it in deploy/.env, to the output of openssl rand -hex 16}
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # The other parts of SeaweedFS ask for no key, so they stay on the container's own loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=1000
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]

  extract:
    <<: *worker
    command: [tagmill-extract, --listen, "0.0.0.0:9464"]
    volumes: [*photos]
  train:
    <<: *worker
    command: [tagmill-train, --listen, "0.0.0.0:9464"]
  retrieve:
    <<: *worker
    command: [tagmill-retrieve, --listen, "0.0.0.0:9464"]
  match:
    <<: *worker
    command: [tagmill-match, --listen, "0.0.0.0:9464"]
  refine:
    <<: *worker
    command: [tagmill-refine, --listen, "0.0.0.0:9464"]

  # The driver, which `up` leaves out: docker compose run --rm tagmill annotate /photos
  tagmill:
    <<: *tagmill
    profiles: [driver]
    entrypoint: [tagmill]
    volumes: [*photos, "home:/home/nonroot"]

volumes:
  rabbitmq:
  s3:
  home:

# Kafka, a worker and a generated audience: `docker compose up --build`, then open http://127.0.0.1:8080.
# Both ports are published on loopback alone. Set COWATCH_SERVING_TOKEN before you change that.

x-cowatch: &cowatch
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.2.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:29092,HOST://:9092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:29093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - topics:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:29092"]
      interval: 10s
      timeout: 20s
      retries: 12

  worker:
    <<: *cowatch
    command: [worker, --broker, "kafka:29092", --state, /state, --http, "0.0.0.0:8080"]
    environment:
      COWATCH_SERVING_TOKEN: ${COWATCH_SERVING_TOKEN:-token-for-a-local-trial}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - state:/state
    stop_grace_period: 1m  # it saves its state first

  audience:
    <<: *cowatch
    command: [demo, --send-to, "kafka:29092"]

volumes:
  topics:
  state:

# A stack to try on one machine: RULESTREAM_TOKEN=... docker compose --file deploy/compose.yaml up
# Every port is published on loopback only.
name: rulestream

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:19092:19092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,OUTSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,OUTSIDE://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      retries: 12
    restart: unless-stopped

  topics:
    image: apache/kafka:4.1.0
    depends_on:
      kafka: {condition: service_healthy}
    entrypoint: [sh, -ec]
    command:
      - for topic in orders orders-rejected orders-rules; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic $$topic;
        done
    restart: on-failure

  rulestream:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [run, orders.db, --config, /etc/rulestream/rulestream.toml]
    depends_on:
      topics: {condition: service_completed_successfully}
    environment:
      RULESTREAM_KAFKA: kafka:9092
      RULESTREAM_REJECTS_TOPIC: orders-rejected
      RULESTREAM_CHANGES_TOPIC: orders-rules
      RULESTREAM_TOKEN: ${RULESTREAM_TOKEN:?choose a token for the API}
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["model:/data", "./rulestream.toml:/etc/rulestream/rulestream.toml:ro"]
    restart: unless-stopped
    stop_grace_period: 2m

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/dashboards/rulestream.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/dashboard.json:/var/lib/dashboards/rulestream.json:ro
    restart: unless-stopped

volumes: {kafka: {}, model: {}, prometheus: {}}

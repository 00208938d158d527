# A whole system on one machine, with simulated transactions. docs/guides/deploying.md has the commands.
name: fraudscore

x-fraudscore: &fraudscore
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]

# Unless the shell gives one, the first service that needs the secret makes it in a volume of its own.
x-secret: &secret
  FRAUDSCORE_SECRET:
  XDG_CONFIG_HOME: /config

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,HOST://:29092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    ports: ["127.0.0.1:29092:29092"]
    healthcheck:
      # Making the input topic also shows that the broker serves.
      test: >-
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
        --create --if-not-exists --topic transactions --partitions 6
      interval: 10s
      retries: 12

  simulate:
    <<: *fraudscore
    command: [simulate, /data, --format=parquet, --no-label, --overwrite]
    volumes: ["data:/data"]

  retrain:
    <<: *fraudscore
    # 4 means that the candidate was rejected, and the registry keeps its model.
    entrypoint: [sh, -c, 'fraudscore "$$@"; status=$$?; [ $$status = 4 ] || exit $$status', sh]
    command:
      - retrain
      - /data/transactions.parquet
      - --locations=/data/locations.csv
      - --labels=/data/chargebacks.csv
      - --registry=/registry
    environment: *secret
    volumes: ["data:/data:ro", "registry:/registry", "secret:/config"]
    depends_on:
      simulate: {condition: service_completed_successfully}

  worker:
    <<: *fraudscore
    command: [worker, /registry, --metrics-host=0.0.0.0, --metrics-port=9464]
    environment:
      <<: *secret
      FRAUDSCORE_BROKER: kafka:9092
      FRAUDSCORE_INPUT: transactions
      FRAUDSCORE_OUTPUT: verdicts
      FRAUDSCORE_DEAD_LETTER: dead-letters
      FRAUDSCORE_GROUP: fraudscore
    volumes: ["registry:/registry:ro", "secret:/config"]
    deploy: {replicas: 2}
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 60s
    depends_on:
      kafka: {condition: service_healthy}
      retrain: {condition: service_completed_successfully}

  send:
    <<: *fraudscore
    profiles: [traffic]
    command: [send, /data/transactions.parquet, --topic=transactions]
    environment:
      FRAUDSCORE_BROKER: kafka:9092
    volumes: ["data:/data:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fraudscore.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/fraudscore.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/fraudscore.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/fraudscore.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  data:
  registry:
  secret:

# Set the image, the broker and the topics here, then: kubectl apply -k deploy/kubernetes
# Make the secret once, first:
#   openssl rand -hex 32 | kubectl create secret generic fraudscore-secret --from-file=secret=/dev/stdin
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - volumes.yaml
  - worker.yaml
  - retrain.yaml
  - refresh.yaml
  - scaling.yaml # needs KEDA

images:
  - name: fraudscore
    newTag: 0.1.0

configMapGenerator:
  - name: fraudscore
    literals:
      - FRAUDSCORE_BROKER=kafka.kafka.svc:9092
      - FRAUDSCORE_INPUT=transactions
      - FRAUDSCORE_OUTPUT=verdicts
      - FRAUDSCORE_DEAD_LETTER=dead-letters
      - FRAUDSCORE_GROUP=fraudscore
      - FRAUDSCORE_LOG_FORMAT=json

# The scaler must watch the same broker, topic and group as the workers.
replacements:
  - source: {kind: ConfigMap, fieldPath: data.FRAUDSCORE_BROKER}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.0.metadata.bootstrapServers]}]
  - source: {kind: ConfigMap, fieldPath: data.FRAUDSCORE_INPUT}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.0.metadata.topic]}]
  - source: {kind: ConfigMap, fieldPath: data.FRAUDSCORE_GROUP}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.0.metadata.consumerGroup]}]

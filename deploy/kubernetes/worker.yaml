apiVersion: apps/v1
kind: Deployment
metadata:
  name: fraudscore-worker
spec:
  # No count of replicas: the scaler owns it.
  selector:
    matchLabels: {app.kubernetes.io/name: fraudscore, app.kubernetes.io/component: worker}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # A new worker that dead-letters everything turns unready within this time, which halts its rollout. The
  # rollout goes on by itself once the input is mended, and a later one replaces it.
  minReadySeconds: 15
  progressDeadlineSeconds: 600
  template:
    metadata:
      labels: {app.kubernetes.io/name: fraudscore, app.kubernetes.io/component: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      # A Service called fraudscore-metrics would otherwise set FRAUDSCORE_METRICS_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: fraudscore
          args: [worker, /registry, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
          envFrom:
            - configMapRef: {name: fraudscore}
            # For FRAUDSCORE_SASL_USERNAME and FRAUDSCORE_SASL_PASSWORD.
            - secretRef: {name: fraudscore-kafka, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          env:
            - {name: FRAUDSCORE_SECRET_FILE, value: /secret/secret}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: registry, mountPath: /registry, readOnly: true}
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: registry
          persistentVolumeClaim: {claimName: fraudscore-registry}
        - name: secret
          secret: {secretName: fraudscore-secret}
        - name: tmp
          emptyDir: {}

# Keeps the model's known fraud by location and entity up to date between retrainings.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fraudscore-refresh
spec:
  schedule: "10 */6 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 900
      podFailurePolicy:
        rules:
          # Wrong usage would only fail again.
          - action: FailJob
            onExitCodes: {operator: In, values: [2]}
      template:
        metadata:
          labels: {app.kubernetes.io/name: fraudscore, app.kubernetes.io/component: refresh}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: refresh
              image: fraudscore
              args:
                - refresh
                - /registry
                - /data/transactions.parquet
                - --labels=/data/chargebacks.csv
              env:
                - {name: FRAUDSCORE_SECRET_FILE, value: /secret/secret}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {memory: 6Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: registry, mountPath: /registry}
                - {name: history, mountPath: /data, readOnly: true}
                - {name: secret, mountPath: /secret, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: registry
              persistentVolumeClaim: {claimName: fraudscore-registry}
            - name: history
              persistentVolumeClaim: {claimName: fraudscore-history}
            - name: secret
              secret: {secretName: fraudscore-secret}
            - name: tmp
              emptyDir: {}

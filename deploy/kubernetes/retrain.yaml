apiVersion: batch/v1
kind: CronJob
metadata:
  name: fraudscore-retrain
spec:
  schedule: "30 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 3600
      podFailurePolicy:
        rules:
          # Wrong usage would only fail again.
          - action: FailJob
            onExitCodes: {operator: In, values: [2]}
      template:
        metadata:
          labels: {app.kubernetes.io/name: fraudscore, app.kubernetes.io/component: retrain}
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
            - name: retrain
              image: fraudscore
              # 4, a rejected candidate, is finished work, but Kubernetes takes only 0 for success.
              command: [sh, -c, 'fraudscore "$@"; status=$?; [ $status = 4 ] || exit $status', sh]
              args:
                - retrain
                - /data/transactions.parquet
                - --locations=/data/locations.csv
                - --labels=/data/chargebacks.csv
                - --registry=/registry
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

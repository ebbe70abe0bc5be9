# Retrains the router on traffic each night. It needs `learning.enabled` in assay.yaml, and two claims:
# assay-artifacts, which the gateway must mount too, and assay-data, with the two files named below.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: assay-retrain
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A second try would pay for the trusted items again.
      backoffLimit: 0
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            # Asked afresh each time, since old results would vouch for a model that has got worse.
            # The router that this command fits goes to a scratch store.
            - name: measure
              image: assay-trainer
              args: [calibrate, /data/trusted-items.jsonl, --config, /etc/assay/assay.yaml,
                     --results, /tmp/trusted.jsonl, --artifacts, /tmp/scratch,
                     --cache, /tmp/replies.sqlite, --max-spend, "5"]
              envFrom: &secrets [{secretRef: {name: assay}}]
              env: &plots [{name: MPLCONFIGDIR, value: /tmp/matplotlib}]
              resources: &resources
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
              securityContext: &confined
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts: &mounts
                - {name: config, mountPath: /etc/assay, readOnly: true}
                - {name: data, mountPath: /data, readOnly: true}
                - {name: artifacts, mountPath: /var/lib/assay/artifacts}
                - {name: tmp, mountPath: /tmp}
          containers:
            - name: retrain
              image: assay-trainer
              args: [train, router, /data/results.jsonl, --from-traffic,
                     --config, /etc/assay/assay.yaml, --trusted, /tmp/trusted.jsonl]
              envFrom: *secrets
              env: *plots
              resources: *resources
              securityContext: *confined
              volumeMounts: *mounts
          volumes:
            - {name: config, configMap: {name: assay}}
            - {name: data, persistentVolumeClaim: {claimName: assay-data}}
            - {name: artifacts, persistentVolumeClaim: {claimName: assay-artifacts}}
            - {name: tmp, emptyDir: {}}

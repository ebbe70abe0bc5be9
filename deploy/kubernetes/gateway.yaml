apiVersion: apps/v1
kind: Deployment
metadata:
  name: assay
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: assay}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: assay}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before stopping, then 30 s each for open requests and for queued scoring.
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: assay}
      containers:
        - name: gateway
          image: assay
          envFrom: [{secretRef: {name: assay}}]
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 50051}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # The Service must stop sending here before the ports close.
            preStop: {exec: {command: [sleep, "5"]}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Not by subPath, which would never see the ConfigMap change.
            - {name: config, mountPath: /etc/assay, readOnly: true}
            - {name: state, mountPath: /var/lib/assay}
            - {name: artifacts, mountPath: /var/lib/assay/artifacts}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: assay}}
        - {name: state, emptyDir: {}}
        # Empty, it leaves the starter serving. For your own artifacts, use a ReadWriteMany claim.
        - {name: artifacts, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: assay
spec:
  selector: {app.kubernetes.io/name: assay}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Headless, since gRPC keeps one connection: its callers must see each pod to share out their calls.
apiVersion: v1
kind: Service
metadata:
  name: assay-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: assay}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: assay
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: assay}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: assay
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: assay}

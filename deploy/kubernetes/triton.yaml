apiVersion: apps/v1
kind: Deployment
metadata:
  name: assay-triton
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: assay-triton}
  template:
    metadata:
      labels: {app.kubernetes.io/name: assay-triton}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8002"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: triton
          image: assay-triton
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: artifacts, mountPath: /artifacts, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # The same claim as the gateway's, if it has one.
        - {name: artifacts, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
---
apiVersion: v1
kind: Service
metadata:
  name: assay-triton
spec:
  selector: {app.kubernetes.io/name: assay-triton}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
# Triton asks for no key, so only the gateway may call it. Anyone may read its metrics.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: assay-triton
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: assay-triton}
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: assay}}}]
      ports: [{port: grpc}]
    - ports: [{port: metrics}]

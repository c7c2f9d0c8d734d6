# Before you apply it: set the image and the broker, and make the secret.
#   kubectl create secret generic cowatch --from-literal=COWATCH_SERVING_TOKEN="$(openssl rand -hex 24)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: cowatch
data:
  cowatch.toml: |
    broker = "kafka:9092"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cowatch-state
spec:
  # Workers share this folder. For more than one, use ReadWriteMany on a file system with locks.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 50Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cowatch
spec:
  replicas: 1
  strategy:
    type: Recreate  # the volume is on one node at a time
  selector:
    matchLabels: {app.kubernetes.io/name: cowatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cowatch}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120  # it saves its state first
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: cowatch:0.1.0
          args: [worker, --config, /etc/cowatch/cowatch.toml, --state, /state, --http, "0.0.0.0:8080"]
          envFrom:
            - secretRef: {name: cowatch}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: COWATCH_SERVING_ADVERTISE
              value: http://$(POD_IP):8080
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 8Gi}  # a snapshot is written by a fork, which copies the pages that change
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: settings, mountPath: /etc/cowatch, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: cowatch-state}
        - name: settings
          configMap: {name: cowatch}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: cowatch
spec:
  selector: {app.kubernetes.io/name: cowatch}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# The address of every worker, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: cowatch-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: cowatch}
  ports:
    - {name: http, port: 8080, targetPort: http}

# One daemon with its own volume. Set the image and the brokers, and first create the secret:
#   kubectl create secret generic rulestream --from-literal=token=...
apiVersion: v1
kind: ConfigMap
metadata: {name: rulestream}
data:
  rulestream.toml: |
    kafka = "kafka:9092"
    topic = ["orders"]
    format = "baskets"
    window = "30d"
    token-file = "/run/secrets/rulestream/token"
---
apiVersion: v1
kind: Service
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  selector: {app.kubernetes.io/name: rulestream}
  ports: [{name: http, port: 9464}]
  # A daemon in trouble is not ready, but its API still answers, and its metrics say what the trouble is.
  publishNotReadyAddresses: true
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rulestream}
spec:
  serviceName: rulestream
  podManagementPolicy: Parallel  # or a pod that is not ready would hold up the update that mends it
  replicas: 1  # a second would read the same partitions; each shard is a StatefulSet with its own `shard`
  selector:
    matchLabels: {app.kubernetes.io/name: rulestream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rulestream}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false  # or the Service's name puts RULESTREAM_* variables in the environment
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rulestream
          image: registry.example/rulestream:0.1.0
          args: [run, /data/model.db, --config, /etc/rulestream/rulestream.toml]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            # A group of its own for each daemon. This overrides `group` in the options.
            - {name: RULESTREAM_GROUP, value: "rulestream-$(POD_NAMESPACE)-$(POD_NAME)"}
          ports: [{name: http, containerPort: 9464}]
          # Half an hour, as nothing answers while a model is migrated.
          startupProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 180}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}  # of which HTTP requests may take half
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/rulestream, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/rulestream, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: rulestream}}
        - {name: secrets, secret: {secretName: rulestream}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}

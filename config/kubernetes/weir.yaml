# For the nodes to find each other. None is ready before the cluster is founded, so their names must resolve sooner.
apiVersion: v1
kind: Service
metadata:
  name: weir-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: weir }
  ports:
    - { name: peers, port: 25672 }
    - { name: prometheus, port: 15692 }
---
# For clients, who reach only the nodes that serve.
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: { app.kubernetes.io/name: weir }
  ports:
    - { name: amqp, port: 5672 }
    - { name: management, port: 15672 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: weir }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  serviceName: weir-peers
  replicas: 3
  # Founding needs all three pods, and any later start a majority. One by one, the first would wait for ever.
  podManagementPolicy: Parallel
  # Time for a restarted node's queues to catch up, before an update takes the next.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: weir }
  template:
    metadata:
      labels: { app.kubernetes.io/name: weir }
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app.kubernetes.io/name: weir }
      containers:
        - name: weir
          image: weir
          env:
            - name: WEIR_NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: WEIR_PEERS
              value: weir-0=weir-0.weir-peers:25672,weir-1=weir-1.weir-peers:25672,weir-2=weir-2.weir-peers:25672
          envFrom:
            - secretRef: { name: weir }
          ports:
            - { name: amqp, containerPort: 5672 }
            - { name: management, containerPort: 15672 }
            - { name: prometheus, containerPort: 15692 }
            - { name: peers, containerPort: 25672 }
          # HTTP opens when the log has been read. A node that waits for its peers is alive, and a restart would not help.
          startupProbe:
            tcpSocket: { port: management }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { port: prometheus, path: /metrics/detailed }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { port: management, path: /api/health/checks/ready-to-serve-clients }
            periodSeconds: 5
            timeoutSeconds: 5
          # The memory watermark is a part of this limit. A limit on CPU would stall Raft's pings.
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/weir }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }

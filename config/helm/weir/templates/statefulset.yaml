{{- $name := include "weir.name" . }}
{{- $repository := required "set image.repository to where you have pushed Weir's image" .Values.image.repository }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}-peers
  replicas: {{ .Values.replicas }}
  # Founding needs all pods, and any later start a majority. One by one, the first would wait for ever.
  podManagementPolicy: Parallel
  # Time for a restarted node's queues to catch up, before an update takes the next.
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "weir.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "weir.labels" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ merge (dict "checksum/settings" (include "weir.settings" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range list "affinity" "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
      {{- if index $.Values . }}
      {{ . }}: {{ index $.Values . | toJson }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "weir.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: weir
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- if .Values.tls.secretName }}
          command: [sh, /etc/weir/config/serve-and-reload.sh]
          {{- end }}
          env:
            - name: WEIR_NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - { name: WEIR_CONFIG_FILE, value: /etc/weir/config/weir.conf }
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          envFrom:
            - secretRef: { name: {{ include "weir.secretName" . | quote }} }
          ports:
            {{- range include "weir.ports" . | fromYaml }}
            {{- range $portName, $port := . }}
            - { name: {{ $portName }}, containerPort: {{ $port }} }
            {{- end }}
            {{- end }}
            - { name: peers, containerPort: 25672 }
          # HTTP opens when the log has been read. A node that waits for its peers is alive, and a restart would not help.
          startupProbe:
            httpGet: { {{ include "weir.probePort" . }}, path: /api/version }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { {{ include "weir.probePort" . }}, path: /api/version }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { {{ include "weir.probePort" . }}, path: /api/health/checks/ready-to-serve-clients }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/weir }
            - { name: config, mountPath: /etc/weir/config, readOnly: true }
            {{- if .Values.tls.secretName }}
            - { name: tls, mountPath: /etc/weir/tls, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.storage.size }} }

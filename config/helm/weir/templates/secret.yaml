{{- if not .Values.existingSecret }}
{{- $name := include "weir.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
# Nodes with different secrets refuse each other, and the volumes outlive the release with the user in them. So an
# upgrade keeps these values, and an uninstall keeps the Secret.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  WEIR_CLUSTER_SECRET: {{ $kept.WEIR_CLUSTER_SECRET | default (randAlphaNum 48 | b64enc) }}
  WEIR_DEFAULT_USER: {{ $kept.WEIR_DEFAULT_USER | default (b64enc "admin") }}
  WEIR_DEFAULT_PASS: {{ $kept.WEIR_DEFAULT_PASS | default (randAlphaNum 24 | b64enc) }}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weir.name" . }}
  labels: {{- include "weir.labels" . | nindent 4 }}
data:
  weir.conf: |
    {{- include "weir.settings" . | nindent 4 }}
  {{- if .Values.tls.secretName }}
  # Kubernetes replaces the files of a Secret that has changed, and tells nobody.
  serve-and-reload.sh: |
    checksum() { cat /etc/weir/tls/* | cksum; }
    loaded=$(checksum)
    while sleep {{ .Values.tls.checkSeconds }} && kill -0 $$; do
      current=$(checksum)
      [ "$current" = "$loaded" ] || kill -HUP $$
      loaded=$current
    done &
    exec weir serve
  {{- end }}

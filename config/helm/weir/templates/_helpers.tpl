{{/* Kubernetes adds a hash to a StatefulSet's name in a label, which leaves 52 characters. */}}
{{- define "weir.name" -}}
{{- ternary .Release.Name (printf "%s-weir" .Release.Name) (contains "weir" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "weir.secretName" -}}
{{- .Values.existingSecret | default (include "weir.name" .) -}}
{{- end }}

{{- define "weir.selector" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weir.labels" -}}
{{ include "weir.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The ports that the nodes open for clients, by service and name. */}}
{{- define "weir.ports" -}}
{{- $plain := or (not .Values.tls.secretName) .Values.tls.keepPlainPorts -}}
{{- $tls := .Values.tls.secretName -}}
amqp:
  {{ if $plain }}amqp: 5672{{ end }}
  {{ if $tls }}amqps: 5671{{ end }}
management:
  {{ if $plain }}management: 15672{{ end }}
  {{ if $tls }}management-tls: 15671{{ end }}
prometheus:
  {{ if $plain }}prometheus: 15692{{ end }}
  {{ if $tls }}prometheus-tls: 15691{{ end }}
{{- end }}

{{- define "weir.servicePorts" -}}
{{- range $name, $port := . }}
- { name: {{ $name }}, port: {{ $port }} }
{{- end }}
{{- end }}

{{/* Where the kubelet reaches the HTTP API. It does not verify the certificate. */}}
{{- define "weir.probePort" -}}
{{- if hasKey (include "weir.ports" . | fromYaml).management "management" -}}
port: management
{{- else -}}
port: management-tls, scheme: HTTPS
{{- end -}}
{{- end }}

{{- define "weir.settings" -}}
{{- $name := include "weir.name" . -}}
{{- $peers := list -}}
{{- range until (int .Values.replicas) -}}
{{- $peers = append $peers (printf "%s-%d=%s-%d.%s-peers:25672" $name . $name . $name) -}}
{{- end -}}
peers = {{ join "," $peers }}
{{- if .Values.tls.secretName }}
listeners.ssl.default = 5671
management.ssl.port = 15671
prometheus.ssl.port = 15691
{{- range list "ssl_options" "management.ssl" "prometheus.ssl" }}
{{ . }}.certfile = /etc/weir/tls/tls.crt
{{ . }}.keyfile = /etc/weir/tls/tls.key
{{- end }}
{{- if .Values.tls.keepPlainPorts }}
management.tcp.port = 15672
prometheus.tcp.port = 15692
{{- else }}
listeners.tcp = none
prometheus.tcp.listener = none
{{- end }}
{{- end }}
{{- range $key, $value := .Values.settings }}
{{ $key }} = {{ kindIs "string" $value | ternary (printf "'''%v'''" $value) (toJson $value) }}
{{- end }}
{{- end }}

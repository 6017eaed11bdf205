{{- $name := include "weir.name" . }}
{{- $ports := include "weir.ports" . | fromYaml }}
# For the nodes to find each other. None is ready before the cluster is founded, so their names must resolve sooner.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "weir.selector" . | nindent 4 }}
  ports:
    - { name: peers, port: 25672 }
    {{- include "weir.servicePorts" $ports.prometheus | trim | nindent 4 }}
---
# For clients, who reach only the nodes that serve.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  selector: {{- include "weir.selector" . | nindent 4 }}
  ports:
    {{- include "weir.servicePorts" (merge dict $ports.amqp $ports.management) | trim | nindent 4 }}
{{- with .Values.externalService }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-external
  labels: {{- include "weir.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  type: {{ .type }}
  {{- with .loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{- include "weir.selector" $ | nindent 4 }}
  ports:
    {{- include "weir.servicePorts" $ports.amqp | trim | nindent 4 }}
{{- end }}
{{- end }}

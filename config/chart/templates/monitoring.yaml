{{- $name := include "trimtab.name" . }}
{{- $monitoring := .Values.monitoring | default dict }}
{{- if ($monitoring.podMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "trimtab.labelsWith" (list . $monitoring.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      # A series names its Autoscaler's namespace, which Prometheus would otherwise replace with the operator's.
      honorLabels: true
      {{- with $monitoring.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
{{- range $value, $file := dict "alerts" "alerts" "hpaRules" "hpa-rules" }}
{{- if (index $monitoring $value).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}-{{ $file }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "trimtab.labelsWith" (list $ $monitoring.labels) | nindent 4 }}
spec:
  {{- include "trimtab.monitoringFile" (list $ (printf "%s.yaml" $file)) | nindent 2 }}
{{- end }}
{{- end }}
{{- if ($monitoring.dashboard).enabled }}
{{- $dashboard := $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "trimtab.labelsWith" (list . ($dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- dict "trimtab.json" (include "trimtab.monitoringFile" (list . "dashboard.json")) | toYaml | nindent 2 }}
{{- end }}

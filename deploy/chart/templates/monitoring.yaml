{{- $monitoring := .Values.monitoring }}
{{- range $component := list "planner" "executor" }}
{{- if and $monitoring.serviceMonitor (get $.Values $component).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "nodemuster.monitoringMetadata" (list $ $component) }}
spec:
  selector:
    matchLabels:
      {{- include "nodemuster.selector" (list $ $component) | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: nodemuster-{{ $component }}
        ca:
          configMap: {name: nodemuster-{{ $component }}-ca, key: ca.crt}
      relabelings:
        - {action: replace, targetLabel: job, replacement: nodemuster-{{ $component }}}
{{- end }}
{{- end }}
{{- if and $monitoring.prometheusRule .Values.planner.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "nodemuster.monitoringMetadata" (list $ "planner") }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}

{{- define "nodemuster.monitoringMetadata" -}}
{{- $metadata := include "nodemuster.metadata" . | fromYaml }}
{{- $_ := merge $metadata.metadata.labels ((first .).Values.monitoring.labels | default dict) }}
{{- toYaml $metadata }}
{{- end }}

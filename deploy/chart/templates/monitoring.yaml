{{- $monitoring := .Values.monitoring }}
{{- $labels := dict "labels" $monitoring.labels }}
{{- range $component := list "planner" "executor" }}
{{- if and $monitoring.serviceMonitor (get $.Values $component).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "nodemuster.metadata" (list $ $component $component $labels) }}
spec:
  selector:
    matchLabels:
      {{- include "nodemuster.selector" (list $ $component) | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      {{- with $monitoring.tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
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
{{ include "nodemuster.metadata" (list $ "planner" "planner" $labels) }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if and $monitoring.dashboard .Values.planner.enabled }}
---
# Grafana's sidecar loads the ConfigMaps that have the label grafana_dashboard.
apiVersion: v1
kind: ConfigMap
{{ include "nodemuster.metadata" (list $ "planner" "dashboard" (dict "labels" (mergeOverwrite (dict "grafana_dashboard" "1") ($monitoring.labels | default dict)))) }}
data:
  nodemuster.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}

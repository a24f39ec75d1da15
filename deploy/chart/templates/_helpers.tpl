{{/*
Names are fixed, because a cluster has one planner and muster finds it by name.
Most helpers take (list $ COMPONENT), where COMPONENT is probe, planner or executor.
*/}}

{{- define "nodemuster.selector" -}}
app.kubernetes.io/name: nodemuster
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "nodemuster.labels" -}}
{{- $ := first . -}}
{{ include "nodemuster.selector" . }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* The metadata of a cluster-scoped object. A third item replaces the name's ending. */}}
{{- define "nodemuster.clusterMetadata" -}}
metadata:
  name: nodemuster-{{ last . }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
{{- end }}

{{- define "nodemuster.metadata" -}}
{{ include "nodemuster.clusterMetadata" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* A pod template, up to its own fields of spec. */}}
{{- define "nodemuster.pod" -}}
{{- $ := first . -}}
{{- $values := get $.Values (last .) -}}
metadata:
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: nodemuster-{{ last . }}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  nodeSelector:
    {{- merge (dict) ($values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toYaml | nindent 4 }}
  {{- with $values.affinity }}
  affinity:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A container, up to its own items of args. */}}
{{- define "nodemuster.container" -}}
{{- $ := first . -}}
{{- $values := get $.Values (last .) -}}
name: {{ last . }}
image: {{ printf "%s/muster-%s:%s" $.Values.image.registry (last .) ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml $values.resources | nindent 2 }}
args:
  - --log-level={{ $.Values.logLevel }}
{{- end }}

{{/* The volume with which to call a service: a token for its audience alone, and its authorities. */}}
{{- define "nodemuster.callerVolume" -}}
name: caller
projected:
  sources:
    - serviceAccountToken: {audience: nodemuster-{{ . }}, expirationSeconds: 3600, path: token}
    # Naming the key holds the pod back until the service has published it.
    - configMap:
        name: nodemuster-{{ . }}-ca
        items: [{key: ca.crt, path: ca.crt}]
{{- end }}

{{- define "nodemuster.callerArgs" -}}
- --ca-file=/run/nodemuster/caller/ca.crt
- --token-file=/run/nodemuster/caller/token
{{- end }}

{{/* Binds a component's account to its ClusterRole, and to its Role if the third item is true. */}}
{{- define "nodemuster.account" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
apiVersion: v1
kind: ServiceAccount
{{ include "nodemuster.metadata" (list $ $component) }}
automountServiceAccountToken: false
{{- range $kind := last . | ternary (list "ClusterRole" "Role") (list "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include (eq $kind "Role" | ternary "nodemuster.metadata" "nodemuster.clusterMetadata") (list $ $component) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: nodemuster-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: nodemuster-{{ $component }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/*
Names are fixed, because a cluster has one planner and muster finds it by name.
Most helpers take (list $ COMPONENT), where COMPONENT is probe, provisioner, planner or executor.

A section of the values that the last release lacked is read as in (.Values.section).field, which allows it to be
missing. `helm upgrade --reuse-values` brings no new defaults.
*/}}

{{- define "nodemuster.selector" -}}
app.kubernetes.io/name: nodemuster
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/*
The labels and annotations of an object. It takes a dict:
  root, component
  labels, annotations: any that this object has besides the common ones
*/}}
{{- define "nodemuster.labelsAndAnnotations" -}}
{{- $ := .root -}}
{{- $own := include "nodemuster.selector" (list $ .component) | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/instance" $.Release.Name }}
{{- $_ := set $own "app.kubernetes.io/version" $.Chart.AppVersion }}
{{- $_ := set $own "app.kubernetes.io/managed-by" $.Release.Service }}
{{- $given := mergeOverwrite (dict) ($.Values.commonLabels | default dict) (.labels | default dict) }}
{{- range $key, $_ := $given }}
{{- if hasKey $own $key }}
{{- fail (printf "the chart sets the label %s itself: remove it from commonLabels, podLabels or monitoring.labels" $key) }}
{{- end }}
{{- end -}}
labels:
  {{- merge $own $given | toYaml | nindent 2 }}
{{- with mergeOverwrite (dict) ($.Values.commonAnnotations | default dict) (.annotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
The metadata of a cluster-scoped object. A third item replaces the name's ending, and a fourth is a dict with more
labels or annotations.
*/}}
{{- define "nodemuster.clusterMetadata" -}}
{{- $more := eq (len .) 4 | ternary (last .) (dict) -}}
metadata:
  name: nodemuster-{{ index . (gt (len .) 2 | ternary 2 1) }}
  {{- include "nodemuster.labelsAndAnnotations" (dict "root" (first .) "component" (index . 1) "labels" $more.labels "annotations" $more.annotations) | nindent 2 }}
{{- end }}

{{- define "nodemuster.metadata" -}}
{{ include "nodemuster.clusterMetadata" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Binds a component's account to its ClusterRole, and to its Role if the third item is true. */}}
{{- define "nodemuster.account" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
{{- $annotations := dig "serviceAccount" "annotations" (dict) (get $.Values $component | default dict) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "nodemuster.metadata" (list $ $component $component (dict "annotations" $annotations)) }}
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

{{/* The address at which a planner finds the executors, or nothing if it only previews. */}}
{{- define "nodemuster.executorAddress" -}}
{{ .Values.planner.executorAddress | default (.Values.executor.enabled | ternary "nodemuster-executor:9744" "") }}
{{- end }}

{{/* The address at which a probe or a provisioner finds every planner, or nothing if there is none. */}}
{{- define "nodemuster.plannerAddress" -}}
{{- $ := first . -}}
{{ (get $.Values (last .)).plannerAddress | default ($.Values.planner.enabled | ternary "nodemuster-planner-replicas:9742" "") }}
{{- end }}

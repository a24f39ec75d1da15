{{- if .Values.executor.enabled }}
{{- $self := list $ "executor" }}
{{- $builtin := eq .Values.tls.source "builtin" }}
{{ include "nodemuster.server" (dict "root" $ "component" "executor" "port" 9744 "metricsPort" 9745 "parts" (list (include "nodemuster.executorPart" .))) }}
---
# Headless, so that the planner spreads its batches over the replicas.
apiVersion: v1
kind: Service
{{ include "nodemuster.metadata" $self }}
spec:
  clusterIP: None
  selector:
    {{- include "nodemuster.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 9744}
    - {name: metrics, port: 9745}
---
{{ include "nodemuster.account" (list $ "executor" true) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nodemuster.clusterMetadata" $self }}
rules:
  {{- include "nodemuster.reviewRules" . | nindent 2 }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - apiGroups: [nodemuster.io]
    resources: [labelrules, devicepools, readinessrules, cleanuppolicies, devicenetworks, nicpolicies]
    verbs: [get]
  - apiGroups: [nodemuster.io]
    resources: [labelrules/status, devicepools/status, readinessrules/status, cleanuppolicies/status, devicenetworks/status, nicpolicies/status]
    verbs: [patch]
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, create, patch, delete]}
  # An attachment stays when its network went only because one of these two was deleted.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote .Release.Namespace }}], verbs: [get]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [devicenetworks.nodemuster.io], verbs: [get]}
  {{- if (.Values.executor.aws).enabled }}
  # This namespace's UID tells this cluster's network interfaces from those of other clusters in the same AWS account.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  {{- end }}
  {{- if .Values.cleanupKinds }}
  # To be sure that no node has a given hostname.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- end }}
  {{- range .Values.cleanupKinds }}
  {{- if has (print .resource "." .apiGroup) (list "nodes." "namespaces." "customresourcedefinitions.apiextensions.k8s.io") }}
  {{- fail (printf "cleanupKinds: %s are never cleaned up" .resource) }}
  {{- end }}
  - {apiGroups: [{{ quote .apiGroup }}], resources: [{{ quote .resource }}], verbs: [get, patch, delete]}
  {{- if and (eq .apiGroup "") (has .resource (list "persistentvolumes" "persistentvolumeclaims")) }}
  # Before it deletes a volume or a claim, the executor checks when the volume was claimed and whether a pod uses it.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "nodemuster.metadata" $self }}
rules:
  # These show whether a DeviceNetwork was deleted with --cascade=orphan.
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, create, delete]}
  {{- if $builtin }}
  {{- include "nodemuster.authorityRule" "executor" | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "nodemuster.executorPart" -}}
{{- $aws := .Values.executor.aws | default dict }}
{{- if and $aws.enabled $aws.region }}
container:
  env:
    - {name: AWS_REGION, value: {{ quote $aws.region }}}
{{- end }}
{{- end }}

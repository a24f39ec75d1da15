{{- if .Values.planner.enabled }}
{{- $self := list $ "planner" }}
{{- $executor := include "nodemuster.executorAddress" . }}
{{- $parts := list (include "nodemuster.plannerPart" .) (include "nodemuster.callerPart" (list "executor" $executor)) }}
{{ include "nodemuster.server" (dict "root" $ "component" "planner" "port" 9742 "metricsPort" 9743 "parts" $parts) }}
---
# For queries: ready replicas only.
apiVersion: v1
kind: Service
{{ include "nodemuster.metadata" $self }}
spec:
  selector:
    {{- include "nodemuster.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 9742}
---
# For probes, which report to every replica: one becomes ready only by hearing from them.
apiVersion: v1
kind: Service
{{ include "nodemuster.metadata" (list $ "planner" "planner-replicas") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "nodemuster.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 9742}
    - {name: metrics, port: 9743}
---
{{ include "nodemuster.account" (list $ "planner" true) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nodemuster.clusterMetadata" $self }}
rules:
  {{- include "nodemuster.reviewRules" . | nindent 2 }}
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [list, watch]}
  - apiGroups: [nodemuster.io]
    resources: [labelrules, devicepools, readinessrules, cleanuppolicies, devicenetworks, nicpolicies]
    verbs: [list, watch]
  # To tell a rule that was deleted on purpose from one that went with its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [labelrules.nodemuster.io, devicepools.nodemuster.io, readinessrules.nodemuster.io, nicpolicies.nodemuster.io]
    verbs: [get]
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [list, watch]}
  # The planner watches these only in the namespaces that a LabelRule names.
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch]}
  {{- range .Values.cleanupKinds }}
  - {apiGroups: [{{ quote .apiGroup }}], resources: [{{ quote .resource }}], verbs: [list, watch]}
  {{- end }}
  {{- if $executor }}
  - {apiGroups: [rpc.nodemuster.io], resources: [actions], verbs: [create]}
  # To see whether an install in another namespace is dispatching.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodemuster-planner], verbs: [list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "nodemuster.metadata" $self }}
rules:
  # To report a gate whose taint would shut these pods out.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [nodemuster-planner, nodemuster-executor], verbs: [list, watch]}
  {{- if $executor }}
  # RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodemuster-planner], verbs: [get, update]}
  {{- end }}
  {{- if eq .Values.tls.source "builtin" }}
  {{- include "nodemuster.authorityRule" "planner" | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "nodemuster.plannerPart" -}}
container:
  args:
    - --cleanup-removed-nodes={{ toString .Values.cleanupRemovedNodes }}
    # A probe looks for new replicas every 30 s. The warm-up ends as soon as all have reported.
    - --warm-up=45s
  env:
    - name: MEMORY_LIMIT
      valueFrom: {resourceFieldRef: {resource: limits.memory}}
{{- end }}

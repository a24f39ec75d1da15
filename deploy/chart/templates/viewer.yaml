{{- if .Values.planner.enabled }}
{{- range $role, $subjects := dict "viewer" .Values.viewers "auditor" .Values.auditors }}
{{- $connect := eq $role "viewer" | ternary "connect" "auditor-connect" }}
---
# Lets its holder query the planner. muster borrows the account of the same name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nodemuster.clusterMetadata" (list $ $role) }}
rules:
  - {apiGroups: [rpc.nodemuster.io], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [rpc.nodemuster.io], resources: [plans], verbs: [create]}
  {{- if eq $role "auditor" }}
  - {apiGroups: [rpc.nodemuster.io], resources: [objects], verbs: [get]}
  {{- end }}
  # How muster finds this namespace.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [nodemuster-planner], verbs: [get]}
---
{{ include "nodemuster.account" (list $ $role false) }}
  {{- with $subjects }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
# What muster needs to reach the planner with nothing but a kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "nodemuster.metadata" (list $ $role $connect) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nodemuster-planner-ca], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [nodemuster-viewer{{ if eq $role "auditor" }}, nodemuster-auditor{{ end }}], verbs: [create]}
  - {apiGroups: [""], resources: [services], resourceNames: [nodemuster-planner], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
{{- with $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "nodemuster.metadata" (list $ $role $connect) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodemuster-{{ $connect }}}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/*
What the probe and the provisioner have in common. It takes a dict:
  root, component
  parts: the component's own parts of the pod, as _pod.tpl describes them
  rules: its rights at the planner, as YAML
*/}}
{{- define "nodemuster.daemonSet" -}}
{{- $ := .root -}}
{{- $self := list $ .component -}}
{{- $values := get $.Values .component -}}
{{- $caller := include "nodemuster.callerPart" (list "planner" (include "nodemuster.plannerAddress" $self)) -}}
{{- $template := include "nodemuster.podTemplate" (concat $self (list (include "nodemuster.daemonPart" $values)) .parts (list $caller)) -}}
{{- $openShift := include "nodemuster.openShift" $ -}}
apiVersion: apps/v1
kind: DaemonSet
{{ include "nodemuster.metadata" $self }}
spec:
  # A node keeps what it has while this pod is away.
  updateStrategy:
    {{- include "nodemuster.updateStrategy" (list $values.updateStrategy (dict "maxUnavailable" "10%")) | nindent 4 }}
  selector:
    matchLabels:
      {{- include "nodemuster.selector" $self | nindent 6 }}
  template:
    {{- $template | nindent 4 }}
---
{{ include "nodemuster.account" (append $self false) }}
---
# The API server serves nothing in the group rpc.nodemuster.io. These are rights at the planner.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nodemuster.clusterMetadata" $self }}
rules:
  {{- .rules | nindent 2 }}
  {{- if $openShift }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [nodemuster-{{ .component }}], verbs: [use]}
---
{{ include "nodemuster.securityContextConstraints" (append $self (fromYaml $template).spec) }}
  {{- end }}
{{- include "nodemuster.priorityQuota" $self }}
{{- end }}

{{/* This takes the component's values. */}}
{{- define "nodemuster.daemonPart" -}}
automountServiceAccountToken: false
# For the node's own links, addresses and routes.
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
# The user's tolerations cannot replace this one, because a taint of ours may go only when this pod has done its work.
tolerations:
  - operator: Exists
container:
  args:
    - --metrics-listen=127.0.0.1:{{ .metricsPort }}
    - --node-name=$(NODE_NAME)
    - --sysroot=/host
  env:
    - name: NODE_NAME
      valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  livenessProbe:
    httpGet: {host: 127.0.0.1, port: {{ .metricsPort }}, path: /healthz}
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe:
    httpGet: {host: 127.0.0.1, port: {{ .metricsPort }}, path: /readyz}
    periodSeconds: 5
    timeoutSeconds: 5
{{- end }}

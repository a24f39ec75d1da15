{{/*
What the planner and the executor have in common. It takes a dict:
  root, component, port, metricsPort
  parts: the component's own parts of the pod, as _pod.tpl describes them
*/}}
{{- define "nodemuster.server" -}}
{{- $ := .root -}}
{{- $self := list $ .component -}}
{{- $values := get $.Values .component -}}
{{- $parts := list (include "nodemuster.unprivilegedPart" .) (include "nodemuster.serverPart" .) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "nodemuster.metadata" $self }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    {{- include "nodemuster.updateStrategy" (list $values.updateStrategy (dict "maxUnavailable" 0 "maxSurge" 1)) | nindent 4 }}
  selector:
    matchLabels:
      {{- include "nodemuster.selector" $self | nindent 6 }}
  template:
    {{- include "nodemuster.podTemplate" (concat $self $parts .parts) | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "nodemuster.metadata" $self }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nodemuster.selector" $self | nindent 6 }}
---
{{ include "nodemuster.certificate" $self }}
{{- if ($.Values.networkPolicy).enabled }}
---
{{ include "nodemuster.networkPolicy" . }}
{{- end }}
{{- include "nodemuster.priorityQuota" $self }}
{{- end }}

{{- define "nodemuster.serverPart" -}}
{{- $ := .root -}}
automountServiceAccountToken: true
# Each toleration names its key. One for every key would let the scheduler choose dead and cordoned nodes.
tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
  # The example gates' taints. Only these pods can lift them, so they must start where every node has one.
  - {key: readiness.k8s.io/all-devices, operator: Exists}
  - {key: readiness.k8s.io/efa, operator: Exists}
  - {key: readiness.k8s.io/gpu-infiniband, operator: Exists}
  - {key: readiness.k8s.io/health, operator: Exists}
  - {key: readiness.k8s.io/network, operator: Exists}
  - {key: startup-taint.cluster-autoscaler.kubernetes.io/network, operator: Exists}
  - {key: startup-taint.cluster-autoscaler.kubernetes.io/storage-client, operator: Exists}
  # The same goes for the taint of a node whose adapters a NICPolicy is changing.
  - {key: status-taint.cluster-autoscaler.kubernetes.io/nodemuster-reconfiguring, operator: Exists}
topologySpreadConstraints:
  {{- with (get $.Values .component).topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "nodemuster.selector" (list $ .component) | nindent 8 }}
  {{- end }}
container:
  ports:
    - {name: grpc, containerPort: {{ .port }}}
    - {name: metrics, containerPort: {{ .metricsPort }}}
  startupProbe:
    httpGet: {scheme: HTTPS, port: metrics, path: /healthz}
    periodSeconds: 1
    failureThreshold: 120
  livenessProbe:
    httpGet: {scheme: HTTPS, port: metrics, path: /healthz}
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe:
    httpGet: {scheme: HTTPS, port: metrics, path: /readyz}
    periodSeconds: 2
    timeoutSeconds: 5
  args:
    - --listen=:{{ .port }}
    - --metrics-listen=:{{ .metricsPort }}
    - --namespace={{ $.Release.Namespace }}
    - --allowed-domains={{ join "," $.Values.allowedDomains }}
    {{- if ($.Values.executor.aws).enabled }}
    - --aws
    {{- end }}
{{- if ne $.Values.tls.source "builtin" }}
    - --tls-cert-file=/run/nodemuster/tls/tls.crt
    - --tls-key-file=/run/nodemuster/tls/tls.key
  volumeMounts:
    - {name: tls, mountPath: /run/nodemuster/tls, readOnly: true}
volumes:
  - {name: tls, secret: {secretName: nodemuster-{{ .component }}-tls}}
{{- end }}
{{- end }}

{{/* The rule that lets a server check its callers. */}}
{{- define "nodemuster.reviewRules" -}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{/*
What the planner and the executor have in common. It takes a dict:
  root, component, port, metricsPort
  args:  the component's own flags
  calls: the component that it calls, if any
*/}}
{{- define "nodemuster.server" -}}
{{- $ := .root -}}
{{- $self := list $ .component -}}
{{- $ownSecret := ne $.Values.tls.source "builtin" -}}
apiVersion: apps/v1
kind: Deployment
{{ include "nodemuster.metadata" $self }}
spec:
  replicas: {{ (get $.Values .component).replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "nodemuster.selector" $self | nindent 6 }}
  template:
    {{- include "nodemuster.pod" $self | nindent 4 }}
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
        {{- with (get $.Values .component).tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nodemuster.selector" $self | nindent 14 }}
      containers:
        - {{ include "nodemuster.container" $self | indent 10 | trim }}
            - --listen=:{{ .port }}
            - --metrics-listen=:{{ .metricsPort }}
            - --namespace={{ $.Release.Namespace }}
            - --allowed-domains={{ join "," $.Values.allowedDomains }}
            {{- range .args }}
            - {{ quote . }}
            {{- end }}
            {{- if .calls }}
            {{- include "nodemuster.callerArgs" . | nindent 12 }}
            {{- end }}
            {{- if $ownSecret }}
            - --tls-cert-file=/run/nodemuster/tls/tls.crt
            - --tls-key-file=/run/nodemuster/tls/tls.key
            {{- end }}
            {{- range (get $.Values .component).extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if eq .component "planner" }}
          env:
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          {{- end }}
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
          {{- if or .calls $ownSecret }}
          volumeMounts:
            {{- if .calls }}
            - {name: caller, mountPath: /run/nodemuster/caller, readOnly: true}
            {{- end }}
            {{- if $ownSecret }}
            - {name: tls, mountPath: /run/nodemuster/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- with .calls }}
        - {{ include "nodemuster.callerVolume" . | indent 10 | trim }}
        {{- end }}
        {{- if $ownSecret }}
        - {name: tls, secret: {secretName: nodemuster-{{ .component }}-tls}}
        {{- end }}
          {{- end }}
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
{{- end }}

{{/* The rule that lets a server check its callers. */}}
{{- define "nodemuster.reviewRules" -}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

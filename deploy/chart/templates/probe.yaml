{{- if .Values.probe.enabled }}
{{- $self := list $ "probe" }}
{{- $planner := .Values.probe.plannerAddress | default (.Values.planner.enabled | ternary "nodemuster-planner-replicas:9742" "") }}
{{- $container := include "nodemuster.container" $self | fromYaml }}
{{- if .Values.probe.kernelLog }}
{{- /*
Nothing less opens /dev/kmsg. The device cgroup forbids it to every container that is not privileged, even through a
hostPath. Under kernel.dmesg_restrict it also takes CAP_SYSLOG, and Kubernetes gives capabilities only to root.
*/}}
{{- $_ := set $container "securityContext" (dict "privileged" true "runAsUser" 0 "runAsNonRoot" false "readOnlyRootFilesystem" true) }}
{{- $_ := set $container "args" (append $container.args "--kernel-log=/dev/kmsg") }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
{{ include "nodemuster.metadata" $self }}
spec:
  updateStrategy:
    type: {{ .Values.probe.updateStrategy }}
    # A node keeps what it has while its probe is away.
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "nodemuster.selector" $self | nindent 6 }}
  template:
    {{- include "nodemuster.pod" $self | nindent 4 }}
      automountServiceAccountToken: false
      # For the node's own links, addresses and routes.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      tolerations:
        - operator: Exists
      containers:
        - {{ omit $container "args" | toYaml | indent 10 | trim }}
          args:
            {{- toYaml $container.args | nindent 12 }}
            - --listen=127.0.0.1:{{ .Values.probe.port }}
            - --metrics-listen=127.0.0.1:{{ .Values.probe.metricsPort }}
            - --node-name=$(NODE_NAME)
            - --sysroot=/host
            {{- if $planner }}
            - {{ print "--planner=" $planner | quote }}
            {{- include "nodemuster.callerArgs" . | nindent 12 }}
            {{- end }}
            {{- range .Values.probe.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: {{ .Values.probe.metricsPort }}, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: {{ .Values.probe.metricsPort }}, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: os-release, mountPath: /host/etc/os-release, readOnly: true}
            - {name: boot, mountPath: /host/boot, readOnly: true}
            - {name: modules, mountPath: /host/lib/modules, readOnly: true}
            - {name: feature-files, mountPath: /host/etc/kubernetes/node-feature-discovery/features.d, readOnly: true}
            {{- if $planner }}
            - {name: caller, mountPath: /run/nodemuster/caller, readOnly: true}
            {{- end }}
      volumes:
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        # With no type, the runtime would make a folder in place of a missing file.
        - {name: os-release, hostPath: {path: /etc/os-release, type: FileOrCreate}}
        # For the kernel's configuration and its built-in modules. These have no type, because the kubelet checks a type,
        # and on Talos it runs in a container that has no /boot.
        - {name: boot, hostPath: {path: /boot}}
        - {name: modules, hostPath: {path: /lib/modules}}
        # The folder itself, because on Bottlerocket it is a link to another place on the host.
        - {name: feature-files, hostPath: {path: /etc/kubernetes/node-feature-discovery/features.d, type: DirectoryOrCreate}}
        {{- if $planner }}
        - {{ include "nodemuster.callerVolume" "planner" | indent 10 | trim }}
        {{- end }}
---
{{ include "nodemuster.account" (list $ "probe" false) }}
---
# A right at the planner. The probe has none at the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nodemuster.clusterMetadata" $self }}
rules:
  - {apiGroups: [rpc.nodemuster.io], resources: [inventories], verbs: [create]}
{{- end }}

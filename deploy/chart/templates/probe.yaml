{{- if .Values.probe.enabled }}
{{- $privileges := include (.Values.probe.kernelLog | default false | ternary "nodemuster.kernelLogPart" "nodemuster.unprivilegedPart") . }}
{{- $parts := list (include "nodemuster.probePart" .) $privileges }}
{{- $rules := "- {apiGroups: [rpc.nodemuster.io], resources: [inventories], verbs: [create]}" }}
{{ include "nodemuster.daemonSet" (dict "root" $ "component" "probe" "parts" $parts "rules" $rules) }}
{{- end }}

{{- define "nodemuster.probePart" -}}
container:
  args:
    - --listen=127.0.0.1:{{ .Values.probe.port }}
  volumeMounts:
    - {name: sys, mountPath: /host/sys, readOnly: true}
    - {name: os-release, mountPath: /host/etc/os-release, readOnly: true}
    - {name: boot, mountPath: /host/boot, readOnly: true}
    - {name: modules, mountPath: /host/lib/modules, readOnly: true}
    - {name: feature-files, mountPath: /host/etc/kubernetes/node-feature-discovery/features.d, readOnly: true}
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
{{- end }}

{{/*
Nothing less opens /dev/kmsg. The device cgroup forbids it to every container that is not privileged, even through a
hostPath. Under kernel.dmesg_restrict it also takes CAP_SYSLOG, and Kubernetes gives capabilities only to root.
*/}}
{{- define "nodemuster.kernelLogPart" -}}
container:
  securityContext: {privileged: true, runAsUser: 0, runAsNonRoot: false}
  args:
    - --kernel-log=/dev/kmsg
{{- end }}

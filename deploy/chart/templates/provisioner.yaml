{{- if (.Values.provisioner).enabled }}
{{- if not .Values.provisioner.metricsPort }}
{{- fail "provisioner.metricsPort has no value: if you passed --reuse-values, which keeps an older chart's defaults, pass --reset-then-reuse-values instead" }}
{{- end }}
{{- if not (include "nodemuster.plannerAddress" (list $ "provisioner")) }}
{{- fail "the provisioner needs a planner: set planner.enabled or provisioner.plannerAddress" }}
{{- end }}
{{- if and .Values.probe.enabled (has (int .Values.provisioner.metricsPort) (list (int .Values.probe.port) (int .Values.probe.metricsPort))) }}
{{- fail "provisioner.metricsPort must differ from the probe's ports, because both pods use the node's loopback" }}
{{- end }}
{{- $parts := list (include "nodemuster.unprivilegedPart" .) (include "nodemuster.provisionerPart" .) }}
{{- $rules := "- {apiGroups: [rpc.nodemuster.io], resources: [adapters], verbs: [create]}" }}
{{ include "nodemuster.daemonSet" (dict "root" $ "component" "provisioner" "parts" $parts "rules" $rules) }}
{{- end }}

{{- define "nodemuster.provisionerPart" -}}
securityContext:
  # Root owns the files in sysfs that configure a device.
  runAsNonRoot: false
  runAsUser: 0
  runAsGroup: 0
  # SELinux lets an ordinary container neither write to sysfs nor write under the host's /run.
  seLinuxOptions: {type: spc_t}
container:
  securityContext:
    # To set an MTU, and to see whether a pod has an interface on top of a function.
    capabilities: {add: [NET_ADMIN]}
  volumeMounts:
    # The runtime's AppArmor profile denies writes by the path /sys, so it can stay on with sysfs mounted here.
    - {name: sys, mountPath: /host/sys}
    - {name: records, mountPath: /host/run/nodemuster/sriov}
volumes:
  - {name: sys, hostPath: {path: /sys, type: Directory}}
  # The records of unfinished changes must outlast the pod, but not a reboot.
  - {name: records, hostPath: {path: /run/nodemuster/sriov, type: DirectoryOrCreate}}
{{- end }}

{{/* This is "true" on OpenShift, and otherwise empty. */}}
{{- define "nodemuster.openShift" -}}
{{- $setting := toString .Values.openshift -}}
{{- if or (eq $setting "true") (and (ne $setting "false") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}true{{ end }}
{{- end }}

{{/*
Lets OpenShift admit a pod that uses the host's network and folders. Its other allowances follow from the pod, so that
it grants no privilege that the pod does not ask for. This takes (list $ COMPONENT POD-SPEC).
*/}}
{{- define "nodemuster.securityContextConstraints" -}}
{{- $pod := last . -}}
{{- $context := mergeOverwrite (deepCopy $pod.securityContext) (first $pod.containers).securityContext -}}
{{- $privileged := $context.privileged | default false -}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
{{ include "nodemuster.clusterMetadata" (initial .) }}
allowHostNetwork: true
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostPID: false
allowHostPorts: false
allowPrivilegedContainer: {{ $privileged }}
allowPrivilegeEscalation: {{ $privileged }}
allowedCapabilities: {{ dig "capabilities" "add" (list) $context | toJson }}
requiredDropCapabilities: {{ dig "capabilities" "drop" (list) $context | toJson }}
# The CRD requires these two, even though they are empty.
defaultAddCapabilities: []
priority: 0
readOnlyRootFilesystem: true
runAsUser: {type: {{ $context.runAsNonRoot | ternary "MustRunAsNonRoot" "RunAsAny" }}}
seLinuxContext: {type: {{ or $privileged (hasKey $context "seLinuxOptions") | ternary "RunAsAny" "MustRunAs" }}}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [{{ eq $context.seccompProfile.type "RuntimeDefault" | ternary "runtime/default" "*" | quote }}]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
{{- end }}

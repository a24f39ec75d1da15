{{/*
A pod is built from parts: what all pods have, then the parts that its template gives, and last the user's values.
A part is YAML with fields of a pod's spec, and under the key `container` fields of the pod's one container.
A later part adds to the lists of the earlier ones, and overrides their other values.

This takes (list $ COMPONENT PART...).
*/}}
{{- define "nodemuster.podTemplate" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
{{- $self := list $ $component -}}
{{- $values := get $.Values $component -}}
{{- $spec := dict -}}
{{- $container := dict -}}
{{- range concat (list (include "nodemuster.commonPart" $self)) (slice . 2) (list (include "nodemuster.valuesPart" $values)) }}
{{- $part := fromYaml . }}
{{- with $part.Error }}{{ fail (printf "a part of the %s's pod is not valid YAML: %s" $component .) }}{{ end }}
{{- include "nodemuster.extend" (list $spec (omit $part "container")) }}
{{- include "nodemuster.extend" (list $container $part.container) }}
{{- end -}}
metadata:
  {{- include "nodemuster.labelsAndAnnotations" (dict "root" $ "component" $component "labels" $values.podLabels "annotations" $values.podAnnotations) | nindent 2 }}
spec:
  {{- set $spec "containers" (list $container) | toYaml | nindent 2 }}
{{- end }}

{{/* Adds the fields of the second dict to the first. */}}
{{- define "nodemuster.extend" -}}
{{- $target := first . }}
{{- range $field, $value := last . }}
{{- if and $value (kindIs "slice" $value) }}
{{- $_ := set $target $field (concat (get $target $field | default list) $value) }}
{{- else if or $value (kindIs "bool" $value) }}
{{- $_ := mergeOverwrite $target (dict $field $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "nodemuster.commonPart" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $image := (get $.Values $component).image | default dict -}}
{{- $repository := $image.repository | default (printf "%s/muster-%s" $.Values.image.registry $component) -}}
{{- $tag := $image.tag | default $.Values.image.tag | default $.Chart.AppVersion -}}
serviceAccountName: nodemuster-{{ $component }}
enableServiceLinks: false
# No user id is set here. The images have their own, and OpenShift refuses any but the one that it assigns.
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {kubernetes.io/os: linux}
imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
container:
  name: {{ $component }}
  image: {{ list (print $repository ":" $tag) $image.digest | compact | join "@" | quote }}
  imagePullPolicy: {{ $.Values.image.pullPolicy }}
  terminationMessagePolicy: FallbackToLogsOnError
  securityContext: {readOnlyRootFilesystem: true}
  args:
    - --log-level={{ $.Values.logLevel }}
{{- end }}

{{/* This takes one service's values. */}}
{{- define "nodemuster.valuesPart" -}}
affinity: {{ toJson .affinity }}
nodeSelector: {{ toJson .nodeSelector }}
priorityClassName: {{ toJson .priorityClassName }}
securityContext: {{ toJson .podSecurityContext }}
tolerations: {{ toJson .tolerations }}
volumes: {{ toJson .extraVolumes }}
container:
  args: {{ toJson .extraArgs }}
  env: {{ toJson .extraEnv }}
  resources: {{ toJson .resources }}
  volumeMounts: {{ toJson .extraVolumeMounts }}
{{- end }}

{{- define "nodemuster.unprivilegedPart" -}}
container:
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
{{- end }}

{{/*
What a pod needs to call a service: a token for that audience alone, and the service's authorities.
This takes (list SERVICE ADDRESS), and is empty if the address is.
*/}}
{{- define "nodemuster.callerPart" -}}
{{- $service := first . -}}
{{- with last . -}}
container:
  args:
    - {{ printf "--%s=%s" $service . | quote }}
    - --ca-file=/run/nodemuster/caller/ca.crt
    - --token-file=/run/nodemuster/caller/token
  volumeMounts:
    - {name: caller, mountPath: /run/nodemuster/caller, readOnly: true}
volumes:
  - name: caller
    projected:
      sources:
        - serviceAccountToken: {audience: nodemuster-{{ $service }}, expirationSeconds: 3600, path: token}
        # Naming the key makes the pod wait until the service has published it.
        - configMap:
            name: nodemuster-{{ $service }}-ca
            items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- end }}

{{/* The strategy of a DaemonSet or a Deployment. This takes (list VALUE DEFAULT-ROLLING-UPDATE). */}}
{{- define "nodemuster.updateStrategy" -}}
{{- $given := first . | default dict -}}
{{- if kindIs "string" $given }}{{ $given = dict "type" $given }}{{ end -}}
{{- $type := $given.type | default "RollingUpdate" -}}
type: {{ $type }}
{{- if eq $type "RollingUpdate" }}
rollingUpdate: {{ mergeOverwrite (last .) ($given.rollingUpdate | default dict) | toJson }}
{{- end }}
{{- end }}

{{/*
Some clusters, GKE among them, admit a pod of a system priority class only where a quota names that class.
This quota has no limits, so the API server has nothing to count as pods come and go.
*/}}
{{- define "nodemuster.priorityQuota" -}}
{{- $ := first . -}}
{{- $class := (get $.Values (last .)).priorityClassName | default "" -}}
{{- if and $.Values.priorityQuota (hasPrefix "system-" $class) }}
---
apiVersion: v1
kind: ResourceQuota
{{ include "nodemuster.metadata" . }}
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote $class }}]}
{{- end }}
{{- end }}

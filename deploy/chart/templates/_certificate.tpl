{{/* Where a server's certificate comes from, and the ConfigMap from which its clients learn to trust it. */}}
{{- define "nodemuster.certificate" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $authority := list $ $component (print $component "-ca") -}}
{{- $tls := $.Values.tls -}}
apiVersion: v1
kind: ConfigMap
{{ include "nodemuster.metadata" $authority }}
{{- if eq $tls.source "builtin" }}
{{- if or $tls.caBundle $tls.issuerRef }}
{{- fail "tls.caBundle and tls.issuerRef have no effect while tls.source is builtin" }}
{{- end }}
---
# The service fills this and the ConfigMap. An upgrade leaves their data alone.
apiVersion: v1
kind: Secret
{{ include "nodemuster.metadata" $authority }}
{{- else }}
{{- if contains "PRIVATE KEY" $tls.caBundle }}
{{- fail "tls.caBundle contains a private key, and would be published: give it certificates alone" }}
{{- end }}
data:
  ca.crt: {{ required "tls.caBundle is needed unless tls.source is builtin" $tls.caBundle | quote }}
{{- end }}
{{- if eq $tls.source "cert-manager" }}
{{- $_ := required "tls.issuerRef.name is needed when tls.source is cert-manager" $tls.issuerRef.name }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "nodemuster.metadata" . }}
spec:
  secretName: nodemuster-{{ $component }}-tls
  dnsNames:
    - nodemuster-{{ $component }}
    - nodemuster-{{ $component }}.{{ $.Release.Namespace }}
    - nodemuster-{{ $component }}.{{ $.Release.Namespace }}.svc
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef:
    {{- toYaml $tls.issuerRef | nindent 4 }}
{{- end }}
{{- end }}

{{- define "nodemuster.authorityRule" -}}
- {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [nodemuster-{{ . }}-ca], verbs: [get, list, watch, update]}
# To make either again if it is deleted: by server-side apply, and with the labels of the service's account.
- {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [nodemuster-{{ . }}-ca], verbs: [create, patch]}
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: [nodemuster-{{ . }}], verbs: [get]}
{{- end }}

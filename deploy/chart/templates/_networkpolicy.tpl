{{/*
The traffic of the planner or the executor. It takes the same dict as nodemuster.server.
The probe and the provisioner use the host's network, where policies do not apply.

Rules for the API server and DNS name only ports. Those often run on hosts, and network plugins differ in whether
an address or a selector can match a host.
*/}}
{{- define "nodemuster.networkPolicy" -}}
{{- $ := .root -}}
{{- $self := list $ .component -}}
{{- $values := $.Values.networkPolicy -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "nodemuster.metadata" $self }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodemuster.selector" $self | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: {{ .port }}}]
      {{- if eq .component "executor" }}
      from:
        - podSelector:
            matchLabels:
              {{- include "nodemuster.selector" (list $ "planner") | nindent 14 }}
      {{- else if $values.plannerFrom }}
      from: {{ toJson $values.plannerFrom }}
      {{- end }}
    - ports: [{protocol: TCP, port: {{ .metricsPort }}}]
      {{- with $values.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    - ports:
        {{- range $values.apiServerPorts }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    # OpenShift's DNS pods listen on 5353.
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}, {protocol: UDP, port: 5353}, {protocol: TCP, port: 5353}]
    {{- if eq .component "planner" }}
    {{- with include "nodemuster.executorAddress" $ }}
    - ports: [{protocol: TCP, port: {{ splitList ":" . | last | atoi }}}]
    {{- end }}
    {{- else if ($.Values.executor.aws).enabled }}
    # EC2 and STS.
    - ports: [{protocol: TCP, port: 443}]
    # The agent of EKS Pod Identity.
    - ports: [{protocol: TCP, port: 80}]
      to: [{ipBlock: {cidr: 169.254.170.23/32}}, {ipBlock: {cidr: "fd00:ec2::23/128"}}]
    {{- end }}
    {{- range $values.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- if .Values.planner.enabled }}
# A kubelet may write its own Node's annotations, and the planner believes ours.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodemuster.clusterMetadata" (list $ "planner" "annotations") }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: kubelet
      expression: "'system:nodes' in request.userInfo.groups"
  variables:
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: forged
      expression: >-
        (variables.after.filter(key, !(key in variables.before) || variables.before[key] != variables.after[key]) +
         variables.before.filter(key, !(key in variables.after)))
        .filter(key, key.startsWith('nodemuster.io/') || key.contains('.nodemuster.io/'))
  validations:
    - expression: size(variables.forged) == 0
      messageExpression: "'a kubelet may not set, change or remove the annotation ' + variables.forged[0]"
      reason: Forbidden
---
# RBAC cannot keep a viewer's port forwarding to the planners, and a probe's loopback is its node's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodemuster.clusterMetadata" (list $ "planner" "port-forward") }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward]}
  validations:
    - expression: >-
        request.name.startsWith('nodemuster-planner-') ||
        authorizer.group('').resource('pods').subresource('exec').namespace(request.namespace).name(request.name).check('create').allowed()
      message: forwarding a port to a pod here that is not a planner takes the right to exec in it
      reason: Forbidden
{{- range list "annotations" "port-forward" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "nodemuster.clusterMetadata" (list $ "planner" .) }}
spec:
  policyName: nodemuster-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: readinessrules.nodemuster.io
spec:
  group: nodemuster.io
  names:
    categories:
    - nodemuster
    kind: ReadinessRule
    listKind: ReadinessRuleList
    plural: readinessrules
    singular: readinessrule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.taint.key
      name: Taint
      type: string
    - jsonPath: .spec.enforcementMode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.selected
      name: Selected
      type: integer
    - jsonPath: .status.closedNodes
      name: Closed
      type: integer
    - jsonPath: .status.nodes.held
      name: Held
      type: integer
    - jsonPath: .status.nodes.unknown
      name: Unknown
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .spec.dryRun
      name: Dry-Run
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'ReadinessRule is a gate: it taints each node that fails its
          conditions or checks, and removes the taint once the node passes.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The spec says what a node must meet, and which taint it has
              until it does.
            properties:
              checks:
                description: |-
                  CEL expressions that must all be true as well, whatever conditionPolicy
                  says.
                items:
                  description: Check is a named expression that must be true.
                  properties:
                    expression:
                      description: |-
                        A CEL expression that is true on a node that passes the check. It can use
                        `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features`
                        and `node`. It must give a bool.
                        For example: size(missing) == 0
                      maxLength: 4096
                      minLength: 1
                      type: string
                    name:
                      description: The check's name, which messages and Events use
                        when it fails.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - expression
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditionPolicy:
                default: allOf
                description: |-
                  With allOf, a node must meet all of the conditions. With anyOf, one is
                  enough.
                enum:
                - allOf
                - anyOf
                type: string
              conditions:
                description: The Node conditions that a node must meet for the gate
                  to be open.
                items:
                  description: ConditionRequirement asks for one node condition.
                  properties:
                    defaultStatus:
                      description: |-
                        The status to assume for a node that does not have the condition. The
                        default is Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    requiredStatus:
                      description: The status that the condition must have.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The condition's type, such as Ready.
                      maxLength: 316
                      minLength: 1
                      type: string
                  required:
                  - requiredStatus
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dryRun:
                description: Evaluate the rule and report in its status, but leave
                  the nodes, and what the rule owns on them, as they are.
                type: boolean
              enforcementMode:
                default: continuous
                description: |-
                  When the gate may close again once it has opened on a node. With continuous
                  it may close at any time, with bootstrap-only never, and with per-boot only
                  after a reboot.
                enum:
                - continuous
                - bootstrap-only
                - per-boot
                type: string
              failAfter:
                description: |-
                  How long an open node must keep failing before the gate closes it, such as
                  30s or 10m. By default there is no wait.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 12h or 30d, and not
                    negative
                  rule: self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$')
                    || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self)
                    >= duration('0s')
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  How many nodes that were in use the gate may keep closed at one time. It is
                  a number, or a percentage of the selected nodes, rounded up. The default is
                  10% if the effect is NoExecute or nodeCondition is set. Otherwise it is
                  50%, and at least 3.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of nodes, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              nodeCondition:
                description: |-
                  The type of a Node condition for the gate to set, so that a repairer can
                  read it. The condition is True while the gate is open. It is False on a
                  closed node that once passed the gate's present checks and conditions and
                  now fails them. It is Unknown on any other closed node.
                maxLength: 316
                minLength: 1
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: that condition is the kubelet's own
                  rule: '!(self.lowerAscii() in [''ready'', ''memorypressure'', ''diskpressure'',
                    ''pidpressure'', ''networkunavailable''])'
              nodeSelector:
                description: The nodes that the rule applies to. Absent means every
                  node.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: operator must be In, NotIn, Exists or DoesNotExist
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in [''In'', ''NotIn'', ''Exists'', ''DoesNotExist''])'
              recoverAfter:
                description: |-
                  How long a closed node must keep passing before the gate opens again, such
                  as 10m or 1d. By default there is no wait. A node that passes for the first
                  time never waits.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 12h or 30d, and not
                    negative
                  rule: self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$')
                    || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self)
                    >= duration('0s')
              recovery:
                description: |-
                  What opens a node that failed while it was in use. With Automatic, which is
                  the default, it opens when it passes again. With Manual, it also waits for
                  `muster accept`.
                enum:
                - Automatic
                - Manual
                type: string
              taint:
                description: The taint that a node has while the gate is closed.
                properties:
                  effect:
                    description: |-
                      What the taint does to pods that do not tolerate it. NoExecute evicts those
                      that are running.
                    enum:
                    - NoSchedule
                    - PreferNoSchedule
                    - NoExecute
                    type: string
                  key:
                    description: The taint's key.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: keys under nodemuster.io are nodemuster's own
                      rule: '!self.startsWith(''nodemuster.io/'') && !self.contains(''.nodemuster.io/'')'
                  timeAdded:
                    description: |-
                      This field is ignored. It exists so that a taint copied from a
                      NodeReadinessRule is valid.
                    format: date-time
                    type: string
                  value:
                    description: The taint's value.
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                    type: string
                required:
                - effect
                - key
                type: object
            required:
            - taint
            type: object
            x-kubernetes-validations:
            - message: 'nothing to check: set conditions, checks or both'
              rule: (has(self.conditions) && size(self.conditions) > 0) || (has(self.checks)
                && size(self.checks) > 0)
          status:
            description: |-
              The status says how many nodes the gate has closed, and what is wrong on
              any node.
            properties:
              closedNodes:
                description: Nodes that carry the taint for this rule.
                format: int32
                type: integer
              conditions:
                description: Ready and Degraded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dryRunResults:
                description: What enforcing the rule would do. Set only in a dry run.
                properties:
                  affectedNodes:
                    description: The number of nodes that the rule selects.
                    format: int32
                    type: integer
                  riskyOperations:
                    description: The number of nodes that do not report one of the
                      rule's conditions.
                    format: int32
                    type: integer
                  summary:
                    description: A sentence that sums up those numbers.
                    type: string
                  taintsToAdd:
                    description: |-
                      The number of nodes that would get the taint, as far as maxUnavailable
                      allows.
                    format: int32
                    type: integer
                  taintsToRemove:
                    description: The number of nodes that would lose the taint.
                    format: int32
                    type: integer
                required:
                - affectedNodes
                - riskyOperations
                - summary
                - taintsToAdd
                - taintsToRemove
                type: object
              editPending:
                description: |-
                  Set while the latest edit could still change more nodes than maxRemovals allows. A planner that starts then counts
                  the changed values as removals.
                type: boolean
              failures:
                description: The first ten failed or held nodes, by name. A NICPolicy
                  lists the nodes that only wait for a slot last.
                items:
                  description: Failure says what is wrong on one node.
                  properties:
                    message:
                      description: The details.
                      type: string
                    node:
                      description: The node's name.
                      type: string
                    reason:
                      description: The sort of failure, in one word.
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  type: object
                maxItems: 10
                type: array
              firstClosedNodes:
                description: The names of the first ten of those nodes. `muster explain
                  NODE` says why one is closed.
                items:
                  type: string
                maxItems: 10
                type: array
              hold:
                description: Set while the rule's removals are held.
                properties:
                  fingerprint:
                    description: |-
                      A digest of which nodes those are, so that an approval releases no others.
                      A CleanupPolicy has none, because its id serves that purpose.
                    type: string
                  id:
                    description: |-
                      The id distinguishes this hold from any earlier or later one, so that an
                      approval releases only this one.
                    type: string
                  nodes:
                    description: The number of nodes on which changes are held.
                    format: int32
                    type: integer
                required:
                - id
                - nodes
                type: object
              matchedNodes:
                description: Nodes on which a LabelRule's `when` holds, or a DevicePool
                  or a NICPolicy finds a device. A gate has closedNodes instead.
                format: int32
                type: integer
              nodes:
                description: Where the selected nodes stand.
                properties:
                  converged:
                    description: Nodes that are as the rule wants them.
                    format: int32
                    type: integer
                  failed:
                    description: Nodes on which the rule cannot do all that it says.
                    format: int32
                    type: integer
                  held:
                    description: Nodes whose change a budget holds back.
                    format: int32
                    type: integer
                  pending:
                    description: Nodes with a change to come; in a dry run, nodes
                      that would change.
                    format: int32
                    type: integer
                  selected:
                    description: Nodes that the selector matches.
                    format: int32
                    type: integer
                  unknown:
                    description: Nodes whose hardware the rule needs and is not known.
                    format: int32
                    type: integer
                required:
                - converged
                - failed
                - held
                - pending
                - selected
                - unknown
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is at most 63 characters, as it is part of an override's
            annotation key
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}

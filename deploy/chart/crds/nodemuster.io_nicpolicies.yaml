---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: nicpolicies.nodemuster.io
spec:
  group: nodemuster.io
  names:
    categories:
    - nodemuster
    kind: NICPolicy
    listKind: NICPolicyList
    plural: nicpolicies
    singular: nicpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.selected
      name: Selected
      type: integer
    - jsonPath: .status.matchedNodes
      name: Matched
      type: integer
    - jsonPath: .status.nodes.converged
      name: Converged
      type: integer
    - jsonPath: .status.nodes.pending
      name: Pending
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
        description: |-
          NICPolicy makes NICs exist on nodes, by creating SR-IOV virtual functions or by attaching network interfaces on AWS.
          A DevicePool then publishes them. Deleting a NICPolicy changes no device.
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
            description: Which NICs each node should have.
            properties:
              aws:
                description: Attaches elastic network interfaces (ENIs) to the node's
                  EC2 instance. The executor needs AWS credentials.
                properties:
                  count:
                    description: How many ENIs this policy attaches to each node.
                      None is ever detached, so a lower count applies only to new
                      nodes.
                    format: int32
                    maximum: 128
                    minimum: 0
                    type: integer
                  securityGroupIDs:
                    description: The security groups of new ENIs. Absent means those
                      of the node's primary ENI.
                    items:
                      maxLength: 64
                      pattern: ^sg-[0-9a-z-]+$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  subnetID:
                    description: The subnet of new ENIs. It must be in the node's
                      zone. Absent means that of the node's primary ENI.
                    maxLength: 64
                    pattern: ^subnet-[0-9a-z-]+$
                    type: string
                required:
                - count
                type: object
              dryRun:
                description: Evaluate the rule and report in its status, but leave
                  the nodes, and what the rule owns on them, as they are.
                type: boolean
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  How many nodes may be reconfigured behind a taint at once: a number, or a percentage of the selected nodes, rounded up.
                  Absent means 1, and 0 pauses a rollout. Attaching ENIs disrupts nothing, so it has no such limit.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of nodes, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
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
              sriov:
                description: Creates virtual functions on the node's adapters. The
                  nodes need muster-provisioner.
                properties:
                  driver:
                    description: The driver of the virtual functions, such as vfio-pci.
                      It must already be loaded. Absent means the kernel's own.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                    type: string
                  includePrimary:
                    description: Lets the policy configure the NIC that carries the
                      default route, and its bond mates. Their links may go down for
                      a moment.
                    type: boolean
                  mtu:
                    description: The MTU of the virtual functions. The adapter's own
                      MTU is raised to it, and is never lowered. Absent leaves both
                      alone.
                    format: int32
                    maximum: 65535
                    minimum: 68
                    type: integer
                  numVfs:
                    description: How many virtual functions each adapter should have.
                      0 removes them.
                    format: int32
                    maximum: 2048
                    minimum: 0
                    type: integer
                  select:
                    description: |-
                      A CEL expression that is true for each physical function to configure. It can use `device`, which is the one being
                      considered, and also `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features` and `node`. It must give a bool.
                      For example: device.vendorId == "15b3"
                    maxLength: 4096
                    minLength: 1
                    type: string
                  takeOver:
                    description: Lets the policy change adapters whose virtual functions
                      something else created.
                    type: boolean
                required:
                - numVfs
                - select
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of sriov and aws
              rule: has(self.sriov) != has(self.aws)
          status:
            description: How far the policy has got.
            properties:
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
    served: true
    storage: true
    subresources:
      status: {}

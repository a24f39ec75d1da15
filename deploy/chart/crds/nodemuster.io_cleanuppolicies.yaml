---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: cleanuppolicies.nodemuster.io
spec:
  group: nodemuster.io
  names:
    categories:
    - nodemuster
    kind: CleanupPolicy
    listKind: CleanupPolicyList
    plural: cleanuppolicies
    singular: cleanuppolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Target
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.targets.bound
      name: Bound
      type: integer
    - jsonPath: .status.targets.unbound
      name: Unbound
      type: integer
    - jsonPath: .status.targets.stale
      name: Stale
      type: integer
    - jsonPath: .status.targets.held
      name: Held
      type: integer
    - jsonPath: .status.targets.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.nextDeadline
      name: Next-Deadline
      type: string
    - jsonPath: .spec.dryRun
      name: Dry-Run
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CleanupPolicy deletes the objects that were bound to a node,
          once that node has left for good.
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
            description: What to delete, and how long after its node has gone.
            properties:
              cloudGracePeriod:
                description: The same for a node of one of cloudProviders. Absent
                  means 30m, or gracePeriod if that is set and longer.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 12h or 30d, and not
                    negative
                  rule: self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$')
                    || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self)
                    >= duration('0s')
              cloudProviders:
                description: The providers whose removed nodes do not come back, as
                  a provider id names them. Absent means aws and oci.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              deleteClaim:
                description: Delete the claim that a PersistentVolume is bound to
                  along with it.
                type: boolean
              deleteIfReplaced:
                description: Go on with the cleanup when the node's name comes back
                  on a different machine, as local volumes need.
                type: boolean
              dryRun:
                description: Report in the status what would be deleted and when,
                  and write nothing else.
                type: boolean
              gracePeriod:
                description: How long a node may be gone before its targets are deleted.
                  Absent means 24h.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 12h or 30d, and not
                    negative
                  rule: self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$')
                    || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self)
                    >= duration('0s')
              hostname:
                description: Gives the kubernetes.io/hostname label of the Node that
                  `object` is pinned to.
                maxLength: 4096
                minLength: 1
                type: string
              maxMissingNodes:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  Every deletion is held while more nodes than this are missing: a number, or a percentage
                  of the nodes that the targets are bound to, rounded up. Absent means 25%.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of nodes, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              mode:
                description: Whether to wait out the grace period, delete at once,
                  or do nothing. Absent follows --cleanup-removed-nodes.
                enum:
                - Auto
                - Immediate
                - Disabled
                type: string
              nodeName:
                description: Gives the name of the Node that `object` is pinned to.
                maxLength: 4096
                minLength: 1
                type: string
              podFinalizers:
                description: The finalizers to strip from a target's dead pods.
                items:
                  maxLength: 317
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              target:
                description: The objects to clean up.
                properties:
                  apiVersion:
                    description: For example v1, or example.com/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  kind:
                    description: For example PersistentVolume.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespaces:
                    description: Only objects in these namespaces. Absent means all;
                      an empty list is refused, as it could mean none.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  selector:
                    description: Only objects with these labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
                  when:
                    description: Only objects for which this is true.
                    maxLength: 4096
                    minLength: 1
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-validations:
                - message: Nodes, Namespaces and CustomResourceDefinitions are never
                    cleaned up
                  rule: '!(self.apiVersion == ''v1'' && self.kind in [''Node'', ''Namespace''])
                    && !(self.apiVersion.startsWith(''apiextensions.k8s.io/'') &&
                    self.kind == ''CustomResourceDefinition'')'
            required:
            - target
            type: object
            x-kubernetes-validations:
            - message: set exactly one of nodeName and hostname
              rule: has(self.nodeName) != has(self.hostname)
            - message: deleteClaim is only for PersistentVolumes
              rule: '!has(self.deleteClaim) || !self.deleteClaim || (self.target.apiVersion
                == ''v1'' && self.target.kind == ''PersistentVolume'')'
          status:
            description: Where the targets stand.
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
              deletions:
                description: The first twenty deletions to come, soonest first. In
                  a dry run, those that would come.
                items:
                  description: Deletion is an object that is to be deleted.
                  properties:
                    at:
                      description: When it is due. Absent means at once.
                      format: date-time
                      type: string
                    held:
                      description: Why it is held back, if it is.
                      type: string
                    node:
                      description: The node that it was bound to.
                      type: string
                    object:
                      description: The object's kind and name.
                      type: string
                  required:
                  - node
                  - object
                  type: object
                maxItems: 20
                type: array
              failures:
                description: The first ten failed, blocked or unbound targets.
                items:
                  description: TargetFailure says what is wrong with one target.
                  properties:
                    message:
                      description: The details.
                      type: string
                    object:
                      description: The object's kind and name.
                      type: string
                    reason:
                      description: The sort of failure, in one word.
                      type: string
                  required:
                  - message
                  - object
                  - reason
                  type: object
                maxItems: 10
                type: array
              hold:
                description: Set while maxMissingNodes holds the policy's deletions.
                  It counts every missing node.
                properties:
                  fingerprint:
                    description: Stands for which nodes those are, so that an approval
                      releases no others. A CleanupPolicy's id does that itself.
                    type: string
                  id:
                    description: Tells this hold from any earlier or later one, so
                      that an approval releases no other.
                    type: string
                  nodes:
                    description: The nodes that the hold concerns.
                    format: int32
                    type: integer
                required:
                - id
                - nodes
                type: object
              mode:
                description: The mode in force, given --cleanup-removed-nodes.
                enum:
                - Auto
                - Immediate
                - Disabled
                type: string
              nextDeadline:
                description: When the first stale target's grace period ends.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              targets:
                description: The targets, by state.
                properties:
                  blocked:
                    description: Targets, and dead pods of targets, whose deletion
                      finalizers hold up.
                    format: int32
                    type: integer
                  bound:
                    description: Targets whose node exists.
                    format: int32
                    type: integer
                  failed:
                    description: Targets on which an expression fails, or whose record
                      cannot be read. They are left as they are.
                    format: int32
                    type: integer
                  held:
                    description: The stale targets that maxMissingNodes holds back.
                    format: int32
                    type: integer
                  stale:
                    description: Targets whose node is gone, and that wait to be deleted.
                    format: int32
                    type: integer
                  unbound:
                    description: Targets that were never seen with a live node. They
                      are never deleted.
                    format: int32
                    type: integer
                required:
                - blocked
                - bound
                - failed
                - held
                - stale
                - unbound
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is at most 63 characters, as it is part of an annotation
            key on each target
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}

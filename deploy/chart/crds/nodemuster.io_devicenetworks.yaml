---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: devicenetworks.nodemuster.io
spec:
  group: nodemuster.io
  names:
    categories:
    - nodemuster
    kind: DeviceNetwork
    listKind: DeviceNetworkList
    plural: devicenetworks
    singular: devicenetwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resourceName
      name: Resource
      type: string
    - jsonPath: .status.attachment
      name: Attachment
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
        description: DeviceNetwork creates a Multus NetworkAttachmentDefinition of
          the same name, called its attachment, and keeps it up to date.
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
            description: |-
              The spec says how the attachment is configured, and which namespace it goes
              in.
            properties:
              capabilities:
                additionalProperties:
                  type: boolean
                description: |-
                  The run-time arguments that the main plugin takes, such as ips, mac and
                  infinibandGUID.
                maxProperties: 32
                type: object
              dryRun:
                description: |-
                  If true, the network only shows its configuration in its status, and leaves
                  attachments as they are.
                type: boolean
              hostDevice:
                description: |-
                  Set this to move a whole network device into the pod, with the host-device
                  plugin.
                properties:
                  device:
                    description: The interface's name on the node.
                    maxLength: 127
                    minLength: 1
                    type: string
                  pciAddress:
                    description: The device's PCI address, such as 0000:1a:00.0.
                    pattern: ^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set device or pciAddress, not both
                  rule: '!has(self.device) || !has(self.pciAddress)'
              infiniband:
                description: |-
                  Set this to attach an InfiniBand virtual function, with the ib-sriov
                  plugin.
                properties:
                  ibKubernetesEnabled:
                    description: If true, a pod is attached only after ib-kubernetes
                      has given it a GUID.
                    type: boolean
                  linkState:
                    description: |-
                      The virtual function's link state. With auto it follows the physical
                      function's link, with enable it is always up, and with disable it is always
                      down.
                    enum:
                    - auto
                    - enable
                    - disable
                    type: string
                  pkey:
                    description: |-
                      The partition that ib-kubernetes adds the virtual function to, in
                      hexadecimal, such as "0x12". It must be quoted in YAML.
                    pattern: ^0[xX][0-9a-fA-F]{1,4}$
                    type: string
                  rdmaIsolation:
                    description: |-
                      If true, the virtual function's RDMA device is moved into the pod too. The
                      node's RDMA subsystem must be in exclusive mode.
                    type: boolean
                type: object
              ipam:
                description: |-
                  The IPAM plugin's configuration. It is copied into the attachment
                  unchanged.
                properties:
                  type:
                    description: |-
                      The plugin's name, such as whereabouts. It is needed unless the
                      configuration is empty.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              metaPlugins:
                description: |-
                  The plugins to run after the main one, in order. Each one's configuration
                  is copied into the attachment unchanged.
                items:
                  description: MetaPlugin is a chained plugin's configuration, passed
                    on as it is.
                  properties:
                    type:
                      description: The plugin's name, such as tuning.
                      maxLength: 255
                      pattern: ^[^/\\]+$
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              networkNamespace:
                description: |-
                  The namespace to put the attachment in. Only a network in nodemuster's own
                  namespace may set it.
                maxLength: 63
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                type: string
              ovs:
                description: Set this to attach a port on an Open vSwitch bridge,
                  with the ovs plugin.
                properties:
                  bridge:
                    description: |-
                      The bridge to add the port to. If you leave it out, the plugin uses the
                      bridge that the pod's device is connected to.
                    maxLength: 255
                    minLength: 1
                    type: string
                  interfaceType:
                    description: The interface's type in Open vSwitch, such as dpdk.
                    maxLength: 255
                    type: string
                  mtu:
                    description: The port's MTU.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  trunk:
                    description: The VLANs whose tagged frames the port carries.
                    items:
                      description: Trunk is one VLAN, a range of them, or both.
                      properties:
                        id:
                          description: The id of a single VLAN.
                          format: int32
                          maximum: 4095
                          minimum: 0
                          type: integer
                        maxID:
                          description: The last VLAN id of a range.
                          format: int32
                          maximum: 4095
                          minimum: 0
                          type: integer
                        minID:
                          description: The first VLAN id of a range.
                          format: int32
                          maximum: 4095
                          minimum: 0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: set id, or minID and maxID
                        rule: has(self.minID) == has(self.maxID) && (has(self.id)
                          || has(self.minID))
                      - message: minID must not be above maxID
                        rule: '!has(self.minID) || !has(self.maxID) || self.minID
                          <= self.maxID'
                    maxItems: 4096
                    type: array
                    x-kubernetes-list-type: atomic
                  vlan:
                    description: |-
                      If set, the port is an access port on this VLAN. With 0, its frames are
                      untagged.
                    format: int32
                    maximum: 4095
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: 'set vlan or trunk, not both: the plugin ignores vlan on
                    a trunk'
                  optionalOldSelf: true
                  rule: '!(has(self.vlan) && has(self.trunk) && size(self.trunk) >
                    0) || oldSelf.hasValue() && has(oldSelf.value().vlan) && has(oldSelf.value().trunk)
                    && size(oldSelf.value().trunk) > 0'
                - message: 'the plugin ignores a trunk range that starts at 0: start
                    it at 1, and add {id: 0} for untagged frames'
                  optionalOldSelf: true
                  rule: '!(has(self.trunk) && self.trunk.exists(entry, has(entry.minID)
                    && entry.minID == 0)) || oldSelf.hasValue() && has(oldSelf.value().trunk)
                    && oldSelf.value().trunk.exists(entry, has(entry.minID) && entry.minID
                    == 0)'
              resourceName:
                description: |-
                  The extended resource that a pod's device comes from, with its prefix, such
                  as example.com/vfs.
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: must have its prefix, as in example.com/vfs
                  rule: self.contains('/')
                - message: keys under nodemuster.io are nodemuster's own
                  rule: '!self.startsWith(''nodemuster.io/'') && !self.contains(''.nodemuster.io/'')'
              sriov:
                description: Set this to attach an Ethernet virtual function, with
                  the sriov plugin.
                properties:
                  linkState:
                    description: |-
                      The virtual function's link state. With auto it follows the physical
                      function's link, with enable it is always up, and with disable it is always
                      down.
                    enum:
                    - auto
                    - enable
                    - disable
                    type: string
                  logFile:
                    description: The file on the node that the plugin logs to.
                    maxLength: 4096
                    type: string
                  logLevel:
                    description: How much the plugin logs.
                    enum:
                    - panic
                    - error
                    - warning
                    - info
                    - debug
                    type: string
                  maxTxRate:
                    description: The highest transmit rate, in Mb/s. With 0, there
                      is no limit.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  minTxRate:
                    description: The guaranteed transmit rate, in Mb/s. With 0, no
                      rate is guaranteed.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  spoofChk:
                    description: |-
                      Whether to drop frames that have a forged source address. It is "on" or
                      "off", which must be quoted in YAML.
                    enum:
                    - "on"
                    - "off"
                    type: string
                  trust:
                    description: |-
                      Whether the pod may change the virtual function's address and make it
                      promiscuous. It is "on" or "off", which must be quoted in YAML.
                    enum:
                    - "on"
                    - "off"
                    type: string
                  vlan:
                    description: The VLAN id. With 0, frames are untagged.
                    format: int32
                    maximum: 4094
                    minimum: 0
                    type: integer
                  vlanProto:
                    description: The VLAN protocol.
                    enum:
                    - 802.1q
                    - 802.1Q
                    - 802.1ad
                    - 802.1AD
                    type: string
                  vlanQoS:
                    description: The VLAN priority.
                    format: int32
                    maximum: 7
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: minTxRate must not be above maxTxRate
                  rule: '!has(self.minTxRate) || !has(self.maxTxRate) || self.maxTxRate
                    == 0 || self.minTxRate <= self.maxTxRate'
                - message: vlanQoS and 802.1ad need a vlan
                  rule: has(self.vlan) && self.vlan > 0 || (!has(self.vlanQoS) ||
                    self.vlanQoS == 0) && (!has(self.vlanProto) || self.vlanProto
                    in ['802.1q', '802.1Q'])
              takeOver:
                description: |-
                  If true, the network takes over an attachment of the same name that was
                  made by hand or has another owner.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: set exactly one of sriov, infiniband, ovs and hostDevice
              rule: '[has(self.sriov), has(self.infiniband), has(self.ovs), has(self.hostDevice)].exists_one(set,
                set)'
            - message: set resourceName, unless ovs.bridge, hostDevice.device or hostDevice.pciAddress
                says what to attach
              rule: has(self.resourceName) || has(self.ovs) && has(self.ovs.bridge)
                || has(self.hostDevice) && (has(self.hostDevice.device) || has(self.hostDevice.pciAddress))
            - message: 'set resourceName or name a device in hostDevice, not both:
                a pod gets only one of the two devices'
              optionalOldSelf: true
              rule: '!(has(self.resourceName) && has(self.hostDevice) && (has(self.hostDevice.device)
                || has(self.hostDevice.pciAddress))) || oldSelf.hasValue() && has(oldSelf.value().resourceName)
                && has(oldSelf.value().hostDevice) && (has(oldSelf.value().hostDevice.device)
                || has(oldSelf.value().hostDevice.pciAddress))'
            - message: 'the ib-sriov plugin refuses dhcp: choose another ipam.type'
              optionalOldSelf: true
              rule: '!(has(self.infiniband) && has(self.ipam) && has(self.ipam.type)
                && self.ipam.type == ''dhcp'') || oldSelf.hasValue() && has(oldSelf.value().infiniband)
                && has(oldSelf.value().ipam) && has(oldSelf.value().ipam.type) &&
                oldSelf.value().ipam.type == ''dhcp'''
            - message: 'set infiniband.rdmaIsolation or chain the rdma plugin, not
                both: each moves the RDMA device into the pod'
              rule: '!has(self.infiniband) || !has(self.infiniband.rdmaIsolation)
                || !self.infiniband.rdmaIsolation || !has(self.metaPlugins) || self.metaPlugins.all(plugin,
                plugin.type != ''rdma'')'
          status:
            description: The status says whether the attachment is in place.
            properties:
              attachment:
                description: |-
                  The network's attachment, as namespace/name. It is set once the network
                  owns the attachment that its spec asks for.
                type: string
              attachmentUID:
                description: |-
                  That attachment's UID. It lets the network recognise the attachment even if
                  an edit removes its annotations.
                type: string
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
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              renderedConfig:
                description: |-
                  The CNI configuration that the attachment would have. It is set only in a
                  dry run.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# Hands a storage client every spare NIC that has an IPv4 address, in the shape that WEKA's clients read.
# A NIC that the client then takes, into its pod or under vfio-pci, stays in the pool with the entry that it had.
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata:
  name: storage-nics
spec:
  select: device.nic.interfaces.exists(i, i.addresses.exists(a, !a.contains(":")))
  resourceName: example.com/storage-nics
  annotation: example.com/storage-nics
  annotationExpression: |
    cel.bind(link, device.nic.interfaces.filter(i, i.addresses.exists(a, !a.contains(":")))[0],
    cel.bind(address, cidr(link.addresses.filter(a, !a.contains(":"))[0]), {
      "mac_address": link.mac,
      "primary_ip": string(address.ip()),
      "subnet_cidr_block": string(address.masked()),
    }))

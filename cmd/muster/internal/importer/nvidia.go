package importer

import "github.com/nodemuster/nodemuster/api/v1alpha1"

// nvidiaPrefix is the resource prefix of every HostDeviceNetwork. NVIDIA's operator has no setting for it.
const nvidiaPrefix = "nvidia.com"

func (o options) hostDeviceNetwork(document []byte) (*result, error) {
	var source networkSpec
	r, err := read(document, v1alpha1.KindDeviceNetwork, &source)
	if err != nil {
		return nil, err
	}
	// The kind is cluster-scoped, so a namespace in its file says nothing about the attachment.
	if r.Metadata.Namespace = source.NetworkNamespace; source.NetworkNamespace == "" {
		r.note("spec.networkNamespace is missing, so the network goes to the namespace that you apply it in")
	}
	r.note("the attachment's cniVersion goes from 0.3.1 to 1.0.0, which every plugin that it names must support")
	return r, o.network(r, source, nvidiaPrefix, &v1alpha1.DeviceNetworkSpec{HostDevice: &v1alpha1.HostDevice{}})
}

package importer

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/nodemuster/nodemuster/services/policy"
)

// operatorSpec is what sriov-network-operator's kinds of network share. The last three hold JSON.
type operatorSpec struct {
	NetworkNamespace string `json:"networkNamespace"`
	ResourceName     string `json:"resourceName"`
	IPAM             string `json:"ipam"`
	Capabilities     string `json:"capabilities"`
	MetaPlugins      string `json:"metaPlugins"`
}

// Their other fields have the names that ours have, one level up.

func (o options) sriovNetwork(document []byte) (*result, error) {
	var source struct {
		operatorSpec
		policy.SRIOV
	}
	return o.network(document, &source, &source.operatorSpec, policy.DeviceNetworkSpec{SRIOV: &source.SRIOV})
}

func (o options) infiniBandNetwork(document []byte) (*result, error) {
	var source struct {
		operatorSpec
		policy.InfiniBand
	}
	return o.network(document, &source, &source.operatorSpec, policy.DeviceNetworkSpec{InfiniBand: &source.InfiniBand})
}

func (o options) ovsNetwork(document []byte) (*result, error) {
	var source struct {
		operatorSpec
		policy.OVS
	}
	return o.network(document, &source, &source.operatorSpec, policy.DeviceNetworkSpec{OVS: &source.OVS})
}

// network decodes into source, of which shared and the main plugin in spec are parts.
func (o options) network(document []byte, source any, shared *operatorSpec, spec policy.DeviceNetworkSpec) (*result, error) {
	r, err := read(document, policy.KindDeviceNetwork, source)
	if err != nil {
		return nil, err
	}
	if shared.ResourceName == "" {
		return nil, errors.New("spec.resourceName is missing")
	}
	r.Spec = &spec
	spec.TakeOver, spec.DryRun = o.takeOver, o.dryRun || r.incomplete
	if spec.ResourceName = policy.Key(shared.ResourceName); !strings.Contains(shared.ResourceName, "/") {
		spec.ResourceName = policy.Key(o.resourcePrefix + "/" + shared.ResourceName)
	}
	// The operator's namespace has no standing with us, so such a network goes to ours, or else to its attachment's.
	switch target := shared.NetworkNamespace; {
	case target != "" && o.namespace != "":
		r.Metadata.Namespace, spec.NetworkNamespace = o.namespace, target
	case target != "" && target != r.Metadata.Namespace:
		r.Metadata.Namespace = target
		r.note("spec.networkNamespace becomes the network's own namespace, %s; to keep it, name nodemuster's with --namespace", target)
	}
	return r, errors.Join(
		parse("ipam", shared.IPAM, &spec.IPAM),
		parse("capabilities", shared.Capabilities, &spec.Capabilities),
		// The operator pastes this text into a list.
		parse("metaPlugins", "["+shared.MetaPlugins+"]", &spec.MetaPlugins),
	)
}

func parse(field, text string, into any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return fmt.Errorf("the JSON in spec.%s: %w", field, explain(err))
	}
	return nil
}

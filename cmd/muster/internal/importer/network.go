package importer

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// networkSpec holds the fields that every operator's kind of network has. IPAM and MetaPlugins are strings of JSON.
type networkSpec struct {
	NetworkNamespace string `json:"networkNamespace"`
	ResourceName     string `json:"resourceName"`
	IPAM             string `json:"ipam"`
	MetaPlugins      string `json:"metaPlugins"`
}

// network adds the shared fields to a spec that has its main plugin, and makes that the result's spec.
func (o options) network(r *result, source networkSpec, prefix string, spec *v1alpha1.DeviceNetworkSpec) error {
	switch {
	case source.ResourceName == "":
		return errors.New("spec.resourceName is missing")
	case strings.Contains(source.ResourceName, "/"):
		spec.ResourceName = v1alpha1.Key(source.ResourceName)
	case prefix == "":
		return errors.New("the file does not say which prefix the operator gives spec.resourceName: set --resource-prefix. " +
			"It is usually openshift.io, or nvidia.com under NVIDIA's operator; the attachment's annotation " + ownership.ResourceNameAnnotation + " shows yours")
	default:
		spec.ResourceName = v1alpha1.Key(prefix + "/" + source.ResourceName)
	}
	r.Spec = spec
	spec.TakeOver, spec.DryRun = o.takeOver, o.dryRun || r.incomplete
	// Only a network in nodemuster's namespace may set networkNamespace. So the network goes to that namespace if it is
	// known, and otherwise to the namespace of its attachment.
	switch target := source.NetworkNamespace; {
	case target != "" && o.namespace != "":
		r.Metadata.Namespace, spec.NetworkNamespace = o.namespace, target
	case target != "" && target != r.Metadata.Namespace:
		r.Metadata.Namespace = target
		r.note("spec.networkNamespace becomes the network's own namespace, %s; to keep it, name nodemuster's with --namespace", target)
	}
	err := errors.Join(
		parse("ipam", source.IPAM, &spec.IPAM),
		// metaPlugins holds comma-separated objects, which the operators put between brackets.
		parse("metaPlugins", "["+source.MetaPlugins+"]", &spec.MetaPlugins),
	)
	if ipam := spec.IPAM; ipam != nil && ipam.Type == "" && len(ipam.Settings) == 0 {
		spec.IPAM = nil
	}
	return err
}

func parse(field, text string, into any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return fmt.Errorf("the JSON in spec.%s: %w", field, decodeError(err))
	}
	return nil
}

package node

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/feature"
)

// FeatureNamespaces says of each namespace why its NodeFeature objects are not known, or has "" if they are.
type FeatureNamespaces map[string]string

// AllNamespaces is the key in FeatureNamespaces for those that have none of their own.
const AllNamespaces = "*"

// WhyUnknown returns why a namespace's NodeFeature objects are not known, or "" if they are.
func (n FeatureNamespaces) WhyUnknown(namespace string) string {
	for _, key := range []string{namespace, AllNamespaces} {
		if why, found := n[key]; found {
			return why
		}
	}
	return "the NodeFeature objects in " + namespace + " have not been read"
}

// offeredFeatures is what one rule may see of the labels that vendors' tools offer.
type offeredFeatures struct {
	sources []*pb.FeatureSource
	// unknown says why `features` cannot be read, if it cannot.
	unknown string
	// filesUnknown says why it has only what the NodeFeature objects offer, if that is so.
	filesUnknown string
}

// offerFeatures sets `features` to what the node's files offer, and its NodeFeature objects in some namespaces.
func (e *Evaluation) offerFeatures(namespaces []string) {
	if !e.rules.readsFeatures {
		return
	}
	e.features = offeredFeatures{}
	switch m := e.hardware.Machine; {
	case m == nil:
		e.features.unknown = e.hardware.Unknown
	case m.Host == nil || m.FeatureFilesError != "":
		e.features.unknown = "the probe cannot list the feature files: " + cmp.Or(m.FeatureFilesError, "its report has none")
	default:
		e.features.sources = slices.Clip(m.FeatureFiles)
	}
	// What an object offers need not wait for the probe.
	if len(namespaces) > 0 {
		e.features.filesUnknown, e.features.unknown = e.features.unknown, ""
	}
	for _, namespace := range namespaces {
		e.features.unknown = cmp.Or(e.features.unknown, e.FeatureNamespaces.WhyUnknown(namespace))
	}
	for _, source := range e.NodeFeatures {
		if slices.Contains(namespaces, source.GetNamespace()) {
			e.features.sources = append(e.features.sources, source)
		}
	}
	e.input.Features = MergeFeatures(e.features.sources)
}

// MergeFeatures returns the labels of some sources. Where two have a key, the later one's value counts.
func MergeFeatures(sources []*pb.FeatureSource) map[string]string {
	labels := map[string]string{}
	for _, source := range sources {
		maps.Copy(labels, source.GetLabels())
	}
	return labels
}

// reportInvalidFeatures fails a rule that was offered a malformed source. Its other labels are set all the same.
func (e *Evaluation) reportInvalidFeatures(p *Proposal) {
	if m := e.hardware.Machine; m != nil && m.FeatureFilesError != "" {
		p.escalate(Failed, ReasonInvalidFeatures, e.features.filesUnknown)
	}
	for _, source := range e.features.sources {
		if source.GetError() != "" {
			p.escalate(Failed, ReasonInvalidFeatures, feature.Describe(source)+": "+source.GetError())
		}
	}
}

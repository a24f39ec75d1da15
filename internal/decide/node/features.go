package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/feature"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// sourceGrace is how long a rule's keys outlast the feature file or NodeFeature that they came from. Vendors' tools
// delete theirs when they stop, and the label's going would stop whatever selects on it.
const sourceGrace = 10 * time.Minute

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
	// lacksFiles is set if it can, but has only what the NodeFeature objects offer.
	lacksFiles bool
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
		e.features.lacksFiles, e.features.unknown = e.features.unknown != "", ""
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

// sourceMemory is what a rule that reads `features` passes to its next decision on a node.
type sourceMemory struct {
	// offering names the sources that offered labels.
	offering []string
	waiting  map[ownership.Key]waitingKey
}

// waitingKey is a key that the rule stopped wanting when some sources went.
type waitingKey struct {
	since time.Time
	// sources is empty if they went before this planner first looked.
	sources []string
}

// outlastSources keeps, for sourceGrace, the keys that a rule stops wanting when a source goes. A key that its source
// drops while it is still there goes at once, and so does one that a source comes back without.
func (e *Evaluation) outlastSources(p *Proposal) {
	last, remembered := e.Memory.sources[p.Rule.ID]
	var next sourceMemory
	for _, source := range e.features.sources {
		// A file that is empty is most likely being written.
		if len(source.GetLabels()) > 0 || source.GetExpired() {
			next.offering = append(next.offering, source.GetNamespace()+"/"+source.GetName())
		}
	}
	isOffering := func(name string) bool { return slices.Contains(next.offering, name) }
	gone, kept := slices.DeleteFunc(slices.Clone(last.offering), isOffering), 0
	for _, key := range e.before.Rules[p.Rule.ID].Keys {
		live, present := key.ValueOn(e.Node.Node)
		if !present || e.owners[key] != p.Rule.ID || p.wantsKey(key) || !p.Rule.declares(key) {
			continue
		}
		wait, waiting := last.waiting[key]
		if !waiting && (len(gone) > 0 || !remembered && !e.editPending(p.Rule)) {
			wait, waiting = waitingKey{e.now, gone}, true
		}
		if waiting {
			next.waiting = withEntry(next.waiting, key, wait)
		}
		end := wait.since.Add(sourceGrace)
		returned := len(wait.sources) > 0 && len(slices.DeleteFunc(slices.Clone(wait.sources), isOffering)) == 0
		if inGrace := waiting && !returned && e.now.Before(end); inGrace || e.features.lacksFiles {
			p.Want(key, live)
			if kept++; inGrace {
				e.wakeAt(end)
			}
		}
	}
	e.decision.Memory.sources = withEntry(e.decision.Memory.sources, p.Rule.ID, next)
	if kept > 0 {
		p.Message += fmt.Sprintf("; %d key(s) that nothing offers now are kept for a while", kept)
	}
	for _, source := range e.features.sources {
		if source.GetError() != "" {
			p.escalate(Failed, ReasonInvalidFeatures, feature.Describe(source)+": "+source.GetError())
		}
	}
}

package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// sourceGrace is how long a rule's keys outlast the feature file or NodeFeature that they came from. Vendors' tools
// delete theirs when they stop, and the label's going would stop whatever selects on it.
const sourceGrace = 10 * time.Minute

// sourceID names a feature file or a NodeFeature. One that becomes malformed counts as another, because it may have
// been cut short, and so what it has dropped gets the same grace as if it had gone.
type sourceID struct {
	namespace, name string
	malformed       bool
}

// sourceMemory is what a rule that reads `features` passes to its next decision on a node.
type sourceMemory struct {
	// offering has the sources that offered labels.
	offering []sourceID
	waiting  map[ownership.Key]waitingKey
}

// waitingKey is a key that the rule stopped wanting when some sources went.
type waitingKey struct {
	since time.Time
	// sources is empty if they went before this planner first looked.
	sources []sourceID
}

// outlastSources keeps, for sourceGrace, the keys that a rule stops wanting when a source goes. A key that its source
// drops while it is still there goes at once, and so does one that a source comes back without.
func (e *Evaluation) outlastSources(p *Proposal) {
	next := sourceMemory{offering: e.features.offering()}
	isOffering := func(id sourceID) bool { return slices.Contains(next.offering, id) }
	last, remembered := e.Memory.sources[p.Rule.ID]
	// A source in a namespace that an edit has dropped has not gone.
	gone := slices.DeleteFunc(slices.Clone(last.offering), func(id sourceID) bool {
		return isOffering(id) || id.namespace != "" && !slices.Contains(p.Rule.FeatureNamespaces, id.namespace)
	})
	isRestored := e.Node.Record.Node != e.Node.GetUid()
	mayHaveGone := len(gone) > 0 || !remembered && (isRestored || !e.editPending(p.Rule))

	for key, owner := range e.owners {
		if owner != p.Rule.ID && e.rules.Get(owner) != nil || !p.Rule.declares(key) || p.wantsKey(key) {
			continue
		}
		// A wait passes with its key from a deleted rule to this one, as in a rename.
		wait, waiting := e.Memory.sources[owner].waiting[key]
		if !waiting {
			wait, waiting = last.waiting[key]
		}
		live, present := key.ValueOn(e.Node.Node)
		if !present || !waiting && owner != p.Rule.ID {
			continue
		}
		if !waiting && mayHaveGone {
			wait, waiting = waitingKey{e.now, gone}, true
		}
		if waiting {
			next.waiting = withEntry(next.waiting, key, wait)
		}
		end := wait.since.Add(sourceGrace)
		returned := len(wait.sources) > 0 && len(slices.DeleteFunc(slices.Clone(wait.sources), isOffering)) == 0
		if inGrace := waiting && !returned && e.now.Before(end); inGrace || e.features.filesUnknown != "" {
			p.Want(key, live)
			if p.unoffered = append(p.unoffered, key); inGrace {
				e.wakeAt(end)
			}
		}
	}
	e.decision.Memory.sources = withEntry(e.decision.Memory.sources, p.Rule.ID, next)
	switch kept := len(p.unoffered); {
	case kept == 0:
	case e.features.filesUnknown != "":
		p.escalate(Unknown, "", fmt.Sprintf("%d key(s) stay, because a feature file may offer them: %s", kept, e.features.filesUnknown))
	default:
		p.Message += fmt.Sprintf("; %d key(s) that nothing offers now are kept for up to ten minutes", kept)
	}
}

func (f offeredFeatures) offering() (ids []sourceID) {
	for _, source := range f.sources {
		// A file that is empty is most likely being written.
		if len(source.GetLabels()) > 0 || source.GetExpired() {
			ids = append(ids, sourceID{source.GetNamespace(), source.GetName(), source.GetError() != ""})
		}
	}
	return ids
}

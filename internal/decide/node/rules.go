package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/overlay"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Rules is an immutable set of compiled rules.
type Rules struct {
	Options

	// all is sorted oldest first, which is the order of precedence.
	all  []*Rule
	byID map[string]*Rule
	// selectorKeys are the labels that any rule selects on.
	selectorKeys []string
	// hardwareLabels are those of them that label rules derive from the machine. The loss of a GPU can also take away
	// one that comes from a kernel module, or from a vendor's tool.
	hardwareLabels           map[string]bool
	readsFeatures, readsNode bool
}

// Options are the settings that apply to a whole set of rules.
type Options struct {
	Allowed ownership.AllowedDomains
	// UnlistedKinds are the kinds that the planner cannot list, so that their rules are not known. The keys that such
	// rules own are left alone.
	UnlistedKinds []v1alpha1.Kind
	// RecentlyDeleted has the IDs of rules that were deleted a moment ago. Their keys stay on the nodes for now, so
	// that a replacement rule can take them over with no gap.
	RecentlyDeleted []string
	// Uncompiled has the IDs of the dry runs whose latest spec has yet to be compiled. Their keys stay as they are too.
	Uncompiled []string
	// Deleted has the IDs of rules that were seen being deleted on purpose. Any other rule that a record names, and that
	// does not exist, is absent.
	Deleted sets.Set[string]
}

// NewRules returns a set of the given rules.
func NewRules(rules []*Rule, options Options) *Rules {
	set := &Rules{Options: options, all: slices.Clone(rules), byID: map[string]*Rule{}, hardwareLabels: map[string]bool{}}
	slices.SortFunc(set.all, func(a, b *Rule) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	for _, rule := range set.all {
		set.byID[rule.ID] = rule
		for _, requirement := range rule.selector {
			set.selectorKeys = append(set.selectorKeys, requirement.Key())
		}
		set.readsFeatures, set.readsNode = set.readsFeatures || rule.readsFeatures, set.readsNode || rule.readsNode
	}
	slices.Sort(set.selectorKeys)
	set.selectorKeys = slices.Compact(set.selectorKeys)
	for _, name := range set.selectorKeys {
		set.hardwareLabels[name] = slices.ContainsFunc(set.all, func(rule *Rule) bool {
			return (rule.readsHardware || rule.readsFeatures) && rule.declares(labelKey(name))
		})
	}
	return set
}

// FeatureNamespaces returns the namespaces whose NodeFeature objects any rule reads.
func (s *Rules) FeatureNamespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for _, rule := range s.all {
		namespaces.Insert(rule.FeatureNamespaces...)
	}
	return namespaces
}

// labelsThatMatter returns a copy of a node's labels, without those that no rule can see. A node has dozens, and copying
// them all would take a sixth of a decision.
func (s *Rules) labelsThatMatter(n *Node) labels.Set {
	copied := labels.Set{}
	if s.readsNode {
		maps.Copy(copied, n.GetLabels())
		return copied
	}
	for _, key := range s.selectorKeys {
		if value, found := n.GetLabels()[key]; found {
			copied[key] = value
		}
	}
	return copied
}

// labelRulesIncomplete reports whether the set may lack a label rule, because that kind cannot be listed, one has yet to
// be compiled, or a deleted rule may be about to be replaced.
func (s *Rules) labelRulesIncomplete() bool {
	setsLabels := func(kind v1alpha1.Kind) bool { return stageOf(kind) == StageLabels }
	return slices.ContainsFunc(s.UnlistedKinds, setsLabels) ||
		slices.ContainsFunc(slices.Concat(s.RecentlyDeleted, s.Uncompiled), func(id string) bool { return setsLabels(ownership.KindOf(id)) })
}

// mayExist reports whether a rule that is not in the set may exist even so, or may be about to be replaced.
func (s *Rules) mayExist(id string) bool {
	return slices.Contains(s.UnlistedKinds, ownership.KindOf(id)) || slices.Contains(s.RecentlyDeleted, id) || slices.Contains(s.Uncompiled, id)
}

// All returns the rules, oldest first. The slice must not be changed.
func (s *Rules) All() []*Rule { return s.all }

// Get returns the rule with an ID, or nil.
func (s *Rules) Get(id string) *Rule { return s.byID[id] }

// Overlay returns the rules that would be in force once some unsaved ones were applied, with no dry run.
func (s *Rules) Overlay(unsaved []*Rule, prune bool, now time.Time) *Rules {
	options := Options{Allowed: s.Allowed, Deleted: s.Deleted.Clone().Insert(s.RecentlyDeleted...)}
	if !prune {
		options.UnlistedKinds = s.UnlistedKinds
	}
	rules := overlay.Apply(s.byID, unsaved, func(r *Rule) string { return r.ID }, prune, now)
	for id, rule := range rules {
		rule.Seen, rule.Edited = now, true
		if saved := s.byID[id]; saved != nil {
			rule.Seen, rule.Edited, rule.HadClosedNodes = saved.Seen, saved.Edited || !saved.SameVersion(rule), saved.HadClosedNodes
		}
	}
	for id := range s.byID {
		if rules[id] == nil {
			options.Deleted.Insert(id)
		}
	}
	return NewRules(slices.Collect(maps.Values(rules)), options)
}

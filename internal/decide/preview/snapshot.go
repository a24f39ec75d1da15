package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Snapshot is a fleet and its rules at one moment. Plans use that moment as the current time, so its reports never go
// stale.
type Snapshot struct {
	Rules *node.Rules

	time    time.Time
	fleet   []node.Facts
	budgets []*pb.BudgetUse
}

// NewSnapshot reads a listing in the full view, with its rules. The caller must not use it afterwards.
func NewSnapshot(listing *pb.ListNodesResponse) (*Snapshot, error) {
	switch {
	case listing.GetTime() == nil || listing.GetRules() == nil:
		return nil, errors.New("it lacks the time or the rules")
	case listing.GetNextPageToken() != "":
		return nil, errors.New("it is only one page of a listing")
	}
	s := &Snapshot{time: listing.GetTime().AsTime(), budgets: listing.GetRules().GetBudgets()}
	var err error
	if s.Rules, err = rulesOf(listing.GetRules()); err != nil {
		return nil, err
	}
	parts, err := partsOf(listing)
	if err != nil {
		return nil, err
	}
	namespaces := node.FeatureNamespaces{}
	for _, namespace := range listing.GetRules().GetFeatureNamespaces() {
		namespaces[namespace] = ""
	}
	machineIDs := map[string]int{}
	for _, state := range listing.GetNodes() {
		machineIDs[state.GetKubernetes().GetSystem().GetMachineId()]++
	}
	for _, state := range listing.GetNodes() {
		facts, err := factsOf(state, parts, s.time)
		if err != nil {
			return nil, fmt.Errorf("node %q: %w", state.GetName(), err)
		}
		facts.Memory = node.MemoryOfEdits(s.Rules, state.GetPendingEdits())
		facts.NodeFeatures, facts.FeatureNamespaces = state.GetNodeFeatures(), namespaces
		facts.SharesMachineID = machineIDs[facts.Node.GetSystem().GetMachineId()] > 1
		s.fleet = append(s.fleet, facts)
	}
	slices.SortFunc(s.fleet, func(a, b node.Facts) int { return strings.Compare(a.Node.GetName(), b.Node.GetName()) })
	for i := 1; i < len(s.fleet); i++ {
		if name := s.fleet[i].Node.GetName(); name == s.fleet[i-1].Node.GetName() {
			return nil, fmt.Errorf("node %q is listed twice", name)
		}
	}
	return s, nil
}

// Plan is what the planner would have answered for the nodes when the snapshot was taken.
func (s *Snapshot) Plan(ctx context.Context, unsaved *Unsaved) (*pb.NodePlan, error) {
	return unsaved.PlanNodes(ctx, slices.Values(s.fleet), unsaved.Over(s.Rules, s.time), Budgets{s.Rules, s.budgets}, s.time)
}

// partsOf returns a listing's parts by the digests that its nodes use for them.
func partsOf(listing *pb.ListNodesResponse) (map[string]*part.Part, error) {
	byDigest := map[string]*part.Part{}
	for _, listed := range listing.GetParts() {
		_, parts, err := new(part.Splitter).Split(listed.GetContent())
		if err != nil {
			return nil, err
		}
		// A kernel's configuration comes inside an otherwise empty kernel, so it is the last part that counts.
		for _, p := range parts {
			byDigest[string(listed.GetDigest())] = cmp.Or(p, byDigest[string(listed.GetDigest())])
		}
	}
	return byDigest, nil
}

func factsOf(state *pb.NodeState, parts map[string]*part.Part, now time.Time) (facts node.Facts, err error) {
	if state.GetKubernetes().GetName() == "" || state.GetHardware() != nil && state.GetInventory() == nil {
		return facts, errors.New("it is not in the full view")
	}
	facts = node.Facts{
		Node: node.NewNode(state.GetKubernetes(), nil), Joined: timeOf(state.GetJoined()), ConditionsBeforeBoot: state.GetBeforeBoot(),
		Adapters: node.AdapterFacts{Report: state.GetAdapters(), At: now},
	}
	if observed := state.GetObserved(); observed != "" {
		if facts.Observed, err = ownership.ParseHardware(observed); err != nil {
			return facts, fmt.Errorf("observed: %w", err)
		}
	}
	var own []*part.Part
	for _, digest := range state.GetPartDigests() {
		if own = append(own, parts[string(digest)]); parts[string(digest)] == nil {
			return facts, errors.New("a part of its inventory is not among the listing's parts")
		}
	}
	if state.GetInventory() != nil {
		facts.ReportedAt = now.Add(-state.GetInventoryAge().AsDuration())
		facts.Machine, err = machine.New(state.GetInventory(), own...)
	}
	return facts, err
}

func rulesOf(set *pb.RuleSet) (*node.Rules, error) {
	options := node.Options{Allowed: set.GetAllowedDomains(), Deleted: sets.New(set.GetDeletedRules()...)}
	for _, kind := range set.GetUnlistedKinds() {
		options.UnlistedKinds = append(options.UnlistedKinds, v1alpha1.Kind(kind))
	}
	var compiled []*node.Rule
	for i, saved := range set.GetRules() {
		object, err := toObject(saved.GetPolicy())
		if err != nil {
			return nil, err
		}
		rule := node.Compile(v1alpha1.Kind(object.GetKind()), object, options.Allowed)
		if rule == nil {
			return nil, fmt.Errorf("rule %d is not of a kind that selects nodes", i+1)
		}
		// Each node says for itself which edits it has yet to take.
		rule.Seen, rule.Edited, rule.HadClosedNodes = timeOf(saved.GetSeen()), true, saved.GetHadClosedNodes()
		compiled = append(compiled, rule)
	}
	return node.NewRules(compiled, options), nil
}

func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if stamp == nil {
		return time.Time{}
	}
	return stamp.AsTime()
}

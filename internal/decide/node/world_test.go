package node

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// world is one node, its rules and a clock. It applies what Decide says.
type world struct {
	t       *testing.T
	now     time.Time
	node    *pb.Node
	facts   Facts
	rules   map[string]*Rule
	options Options
	noSlots bool
	// unproved is set while no node has proved any NICPolicy's spec.
	unproved bool
	// idleWaiting is set while an idle node waits for a NICPolicy's slot.
	idleWaiting bool
	// observes makes the world take each report in as a planner does, and not only through the record.
	observes bool
	// permission is the answer to every removal.
	permission Permission
	last       *Decision
}

func newWorld(t *testing.T) *world {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	return &world{
		t: t, now: now, rules: map[string]*Rule{}, options: Options{Allowed: ownership.DefaultAllowedDomains()},
		node: &pb.Node{
			Name: "a", Uid: "uid", ResourceVersion: "1", Created: timestamppb.New(now), System: &pb.NodeSystem{BootId: "boot-1"},
			Labels: map[string]string{}, Annotations: map[string]string{}, Resources: map[string]string{},
		},
	}
}

// meta makes each new rule a second younger than all before it, and the node.
func (w *world) meta(name string) metav1.ObjectMeta {
	if earlier := w.rules[name]; earlier != nil {
		return metav1.ObjectMeta{Name: name, UID: types.UID(earlier.UID), CreationTimestamp: metav1.NewTime(earlier.Created)}
	}
	w.now = w.now.Add(time.Second)
	return metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(name, w.now.Unix())), CreationTimestamp: metav1.NewTime(w.now)}
}

func parse[S any](t *testing.T, text string) (spec S) {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec))
	return spec
}

// save creates or edits a rule, as a running planner would see it.
func (w *world) save(rule *Rule, spec string) {
	rule.SpecDigest, rule.Edited = ownership.Digest(spec), true
	w.rules[rule.Name] = rule
}

// delete deletes a rule on purpose. A rule that is only taken out of w.rules is absent.
func (w *world) delete(name string) {
	w.options.Deleted = w.options.Deleted.Clone().Insert(w.rules[name].ID)
	delete(w.rules, name)
}

func (w *world) labelRule(name, spec string) {
	object := &v1alpha1.LabelRule{ObjectMeta: w.meta(name), Spec: parse[v1alpha1.LabelRuleSpec](w.t, spec)}
	w.save(CompileLabelRule(object, w.options.Allowed), spec)
}

func (w *world) pool(name, spec string) {
	object := &v1alpha1.DevicePool{ObjectMeta: w.meta(name), Spec: parse[v1alpha1.DevicePoolSpec](w.t, spec)}
	w.save(CompileDevicePool(object, w.options.Allowed), spec)
}

const gateTaint = "taint example.com/gate:NoSchedule"

// gate makes a rule on gateTaint.
func (w *world) gate(name, spec string) { w.gateWithEffect(name, spec, "NoSchedule") }

func (w *world) gateWithEffect(name, spec, effect string) {
	spec += ", taint: {key: example.com/gate, effect: " + effect + "}"
	object := &v1alpha1.ReadinessRule{ObjectMeta: w.meta(name), Spec: parse[v1alpha1.ReadinessRuleSpec](w.t, spec)}
	w.save(CompileReadinessRule(object, w.options.Allowed), spec)
}

// join makes the node newer than the rules so far.
func (w *world) join() {
	w.now = w.now.Add(time.Second)
	w.node.Created = timestamppb.New(w.now)
}

func (w *world) condition(name, status string) {
	w.node.Conditions = slices.DeleteFunc(slices.Clone(w.node.GetConditions()), func(c *pb.NodeCondition) bool { return c.GetType() == name })
	w.node.Conditions = append(w.node.Conditions, &pb.NodeCondition{Type: name, Status: status, Reported: timestamppb.New(w.now)})
}

func (w *world) taint() {
	w.node.Taints = append(w.node.Taints, &pb.Taint{Key: "example.com/gate", Effect: "NoSchedule"})
}

func gpu(bus int) *pb.Device {
	return &pb.Device{
		PciAddress: fmt.Sprintf("0000:%02x:00.0", bus), VendorId: "10de", DeviceId: "2330", Driver: "nvidia", Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}},
	}
}

func nic(bus int) *pb.Device {
	return &pb.Device{PciAddress: fmt.Sprintf("0000:%02x:00.0", bus), VendorId: "15b3", DeviceId: "1021", Kind: &pb.Device_Nic{Nic: &pb.Nic{}}}
}

func (w *world) report(devices ...*pb.Device) {
	w.reportInventory(&pb.Inventory{Complete: true, Devices: devices})
}

func (w *world) reportInventory(inventory *pb.Inventory) {
	m, err := machine.New(proto.CloneOf(inventory))
	require.NoError(w.t, err)
	w.facts.Machine, w.facts.ReportedAt = m, w.now
}

// wait lets time pass with the probe heartbeating.
func (w *world) wait(length time.Duration) {
	w.now = w.now.Add(length)
	w.facts.ReportedAt = w.now
}

// restart forgets all that a planner keeps in memory.
func (w *world) restart() { w.facts = Facts{} }

func (w *world) decide() *Decision {
	w.facts.Node = NewNode(proto.CloneOf(w.node), w.facts.Node)
	if w.observes {
		w.facts.Observed = w.facts.Observe(w.now)
	}
	rules := NewRules(slices.Collect(maps.Values(w.rules)), w.options)
	w.last = Admit(w.facts, rules, w.now, Limits{
		HasSlot: func(*Rule) bool { return !w.noSlots }, MayRemove: func(*Rule) Permission { return w.permission },
		Progress: func(*Rule) Progress { return Progress{Proved: !w.unproved, IdleWaiting: w.idleWaiting} },
	})
	w.facts.Memory = w.last.Memory
	return w.last
}

// expect applies a decision, checks its patches, each given as its changes, and
// checks that it leaves nothing to do. A patch of the record alone reads "record".
func (w *world) expect(patches ...string) {
	w.t.Helper()
	var got []string
	for _, step := range w.decide().Action().GetSteps() {
		got = append(got, w.apply(step))
	}
	require.Equal(w.t, patches, got)
	require.Nil(w.t, w.decide().Action(), "a second decision must find nothing to do")
}

// expectChanges is expect for a test that does not care whether the record is written too.
func (w *world) expectChanges(patches ...string) {
	w.t.Helper()
	var got []string
	for _, step := range w.decide().Action().GetSteps() {
		if patch := w.apply(step); patch != "record" {
			got = append(got, patch)
		}
	}
	require.Equal(w.t, patches, got)
	require.Nil(w.t, w.decide().Action(), "a second decision must find nothing to do")
}

// accept does what `muster accept` and then a running planner do.
func (w *world) accept() {
	w.now = w.now.Add(time.Second)
	w.node.Annotations[ownership.AcceptedAnnotation] = w.now.Format(time.RFC3339)
	w.facts.Observed = w.facts.Observed.Accept(ownership.Acceptance(w.now.Format(time.RFC3339)))
}

func (w *world) apply(step *pb.Step) string {
	var described []string
	for _, change := range step.GetChanges() {
		key := keyOf(change)
		before, present := key.ValueOn(w.node)
		require.Equal(w.t, []any{change.From != nil, change.GetFrom()}, []any{present, before}, "from of %s", key)
		w.set(change)
		switch {
		case key == recordKey:
		case change.To == nil:
			described = append(described, "-"+key.String())
		case key.Field == pb.Field_FIELD_TAINT || key.Field == pb.Field_FIELD_ANNOTATION:
			described = append(described, "+"+key.String())
		default:
			described = append(described, "+"+key.String()+"="+change.GetTo())
		}
	}
	if described == nil {
		return "record"
	}
	return strings.Join(described, ", ")
}

func (w *world) set(change *pb.Change) {
	values := map[pb.Field]map[string]string{
		pb.Field_FIELD_LABEL: w.node.GetLabels(), pb.Field_FIELD_ANNOTATION: w.node.GetAnnotations(), pb.Field_FIELD_RESOURCE: w.node.GetResources(),
	}[change.GetField()]
	switch {
	case change.GetField() == pb.Field_FIELD_CONDITION:
		w.node.Conditions = slices.DeleteFunc(w.node.GetConditions(), func(c *pb.NodeCondition) bool { return c.GetType() == change.GetKey() })
		if status := change.GetTo(); change.To != nil {
			w.node.Conditions = append(w.node.Conditions, &pb.NodeCondition{Type: change.GetKey(), Status: status, Reason: ownership.ConditionReason(corev1.ConditionStatus(status))})
		}
	case values == nil:
		key, effect := ownership.SplitTaintID(change.GetKey())
		w.node.Taints = slices.DeleteFunc(w.node.GetTaints(), func(t *pb.Taint) bool { return t.GetKey() == key && t.GetEffect() == effect })
		if change.To != nil {
			w.node.Taints = append(w.node.Taints, &pb.Taint{Key: key, Effect: effect, Value: change.GetTo()})
		}
	case change.To == nil:
		delete(values, change.GetKey())
	default:
		values[change.GetKey()] = change.GetTo()
	}
}

func (w *world) verdict(name string) Verdict {
	w.t.Helper()
	i := slices.IndexFunc(w.last.Verdicts, func(v Verdict) bool { return v.Rule.Name == name })
	require.GreaterOrEqual(w.t, i, 0, "no verdict from %s", name)
	return w.last.Verdicts[i]
}

func (w *world) expectVerdict(name string, state State, reason, message string) {
	w.t.Helper()
	verdict := w.verdict(name)
	require.Equal(w.t, []string{state.String(), reason}, []string{verdict.State.String(), verdict.Reason}, verdict.Message)
	require.Contains(w.t, verdict.Message, message)
}

func scenarios(t *testing.T, all map[string]func(w *world)) {
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) { scenario(newWorld(t)) })
	}
}

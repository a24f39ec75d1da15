package cleanup_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Every case is long past any deadline, so whatever does not say Delete is being spared.
func TestDecide(t *testing.T) {
	type nodes = []cleanup.Node
	now := left.Add(30 * day)
	afresh := func(b *ownership.Binding) { b.Stale = ownership.StaleMark{Since: now, PolicyUID: "p-uid"} }
	replaced := func(b *ownership.Binding) { b.Stale.ReplacedBy = "second" }
	created := func(b *ownership.Binding) { b.NodeCreated = left }
	renamed := func(n cleanup.Node, name, hostname string) cleanup.Node {
		n.Name, n.Hostname = name, hostname
		return n
	}
	installed := func(b *ownership.Binding) { b.Machine.MachineID = "image" }
	cloned := func(b *ownership.Binding) { b.Cloned = true }
	withImage := func(n cleanup.Node) cleanup.Node { n.Machine.MachineID = "image"; return n }
	claim := func(uid string) func(*ownership.Binding) { return func(b *ownership.Binding) { b.Claim = uid } }
	claimed := func(uid string) func(*unstructured.Unstructured) {
		return func(o *unstructured.Unstructured) {
			_ = unstructured.SetNestedField(o.Object, uid, "spec", "claimRef", "uid")
		}
	}
	const optIn, volumes = "deleteIfReplaced: true", byName + "target: {apiVersion: v1, kind: PersistentVolume}\n"

	for name, test := range map[string]struct {
		spec      string
		object    *unstructured.Unstructured
		unwritten *ownership.Binding
		nodes     nodes

		state  cleanup.State
		step   cleanup.Step
		record *ownership.Binding
		reason string
	}{
		"with nothing to protect it, it is deleted": {
			spec: byName, object: backend(bound(marked)), state: cleanup.Stale, step: cleanup.Delete, record: bound(marked),
		},
		"an empty expression unbinds": {
			spec: byName, object: backend(bound(marked), pinned("")), state: cleanup.Unbound, step: cleanup.Release, reason: "Released",
		},
		"a failing expression freezes": {
			spec: "nodeName: object.spec.typo", object: backend(bound(marked)), state: cleanup.Failed, reason: "ExpressionFailed",
		},
		"so does one that gives no string": {
			spec: byName, object: backend(bound(marked), pinned(int64(7))), state: cleanup.Failed, reason: "ExpressionFailed",
		},
		"and a failing condition": {
			spec: byName + "target: {when: object.status.ready}", object: backend(bound(marked)), state: cleanup.Failed, reason: "ExpressionFailed",
		},
		"a target that moved to a name that no node has is unbound": {
			spec: byName, object: backend(bound(marked), pinned("b")), state: cleanup.Unbound, step: cleanup.Release, reason: "Released",
		},
		"a target that moved to a live node is bound to that": {
			spec: byName, object: backend(bound(marked), pinned("b")), nodes: nodes{renamed(node("other", "m2"), "b", "b")},
			state: cleanup.Bound, step: cleanup.Clear, record: bound(on("other", "m2"), func(b *ownership.Binding) { b.Node = "b" }), reason: "Bound",
		},
		"a target that is no longer selected is let go": {
			spec: byName + "target: {namespaces: [other]}", object: backend(bound(marked)), step: cleanup.Release, reason: "Released",
		},
		"a record copied from another object is void": {
			spec: byName, object: backend(bound(marked, func(b *ownership.Binding) { b.TargetUID = "original" })),
			state: cleanup.Unbound, step: cleanup.Release, reason: "Released",
		},
		"an earlier policy's mark starts the wait afresh": {
			spec: byName, object: backend(bound(marked, func(b *ownership.Binding) { b.Stale.PolicyUID = "earlier" })),
			state: cleanup.Stale, step: cleanup.Mark, record: bound(afresh), reason: "Stale",
		},
		"a lost label is put back first, and the wait is kept": {
			spec: byName, object: backend(bound(marked), func(o *unstructured.Unstructured) { o.SetLabels(nil) }),
			state: cleanup.Stale, step: cleanup.Mark, record: bound(marked), reason: "Stale",
		},
		"a damaged record deletes nothing": {
			spec: byName, object: backend(nil, annotated("p", "{")), unwritten: bound(marked), state: cleanup.Failed, reason: "UnreadableRecord",
		},
		"a damaged record is repaired while the node lives": {
			spec: byName, object: backend(nil, annotated("p", "{")), nodes: nodes{node("first", "m1")},
			state: cleanup.Bound, step: cleanup.Bind, record: bound(), reason: "Bound",
		},
		"a newer record is left alone even then": {
			spec: byName, object: backend(nil, annotated("p", `{"v":2}`)), nodes: nodes{node("first", "m1")}, state: cleanup.Failed, reason: "UnreadableRecord",
		},
		"a delete that finalizers hold up is blocked": {
			spec: byName, object: backend(bound(marked), deleting), state: cleanup.Blocked, record: bound(marked), reason: "Blocked",
		},
		"and is not written to when its node returns": {
			spec: byName, object: backend(bound(marked), deleting), nodes: nodes{node("second", "m1")},
			state: cleanup.Blocked, record: bound(on("second", "m1")), reason: "Blocked",
		},
		"the same machine's return is no Warning": {
			spec: byName + optIn, object: backend(bound(marked)), nodes: nodes{node("second", "m1")},
			state: cleanup.Bound, step: cleanup.Clear, record: bound(on("second", "m1")), reason: "NodeReturned",
		},
		"another machine's is": {
			spec: byName, object: backend(bound(marked)), nodes: nodes{node("second", "m2")},
			state: cleanup.Bound, step: cleanup.Clear, record: bound(on("second", "m2")), reason: "NodeReplaced",
		},
		"opting in keeps the wait running on another machine": {
			spec: byName + optIn, object: backend(bound(marked)), nodes: nodes{node("second", "m2")},
			state: cleanup.Stale, step: cleanup.Mark, record: bound(marked, replaced), reason: "NodeReplaced",
		},
		"and deletes once that is recorded": {
			spec: byName + optIn, object: backend(bound(marked, replaced)), nodes: nodes{node("second", "m2")},
			state: cleanup.Stale, step: cleanup.Delete, record: bound(marked, replaced),
		},
		"a replacement that was never seen missing gets the whole wait": {
			spec: byName + optIn, object: backend(bound()), nodes: nodes{node("second", "m2")},
			state: cleanup.Stale, step: cleanup.Mark, record: bound(afresh, replaced), reason: "NodeReplaced",
		},
		"a machine that cannot be identified counts as the same": {
			spec: byName + optIn, object: backend(bound(marked)), nodes: nodes{node("second", "")},
			state: cleanup.Bound, step: cleanup.Clear, record: bound(on("second", "m1")), reason: "NodeReturned",
		},
		"a Node that was never deleted starts no cleanup": {
			spec: byName + optIn, object: backend(bound()), nodes: nodes{node("first", "m2")},
			state: cleanup.Bound, step: cleanup.Bind, record: bound(on("first", "m2")), reason: "NodeReplaced",
		},
		"a new mainboard under the same disks is the same machine": {
			spec: byName + optIn, object: backend(bound(marked, installed)), nodes: nodes{withImage(node("second", "m2"))},
			state: cleanup.Bound, step: cleanup.Clear, record: bound(on("second", "m2"), installed), reason: "NodeReturned",
		},
		"unless other nodes have that machineID too": {
			spec: byName + optIn, object: backend(bound(marked, installed, replaced)),
			nodes: nodes{withImage(node("second", "m2")), withImage(renamed(node("other", "m3"), "b", "b"))},
			state: cleanup.Stale, step: cleanup.Delete, record: bound(marked, installed, replaced),
		},
		"or had it while the node was there": {
			spec: byName + optIn, object: backend(bound(marked, installed, cloned, replaced)), nodes: nodes{withImage(node("second", "m2"))},
			state: cleanup.Stale, step: cleanup.Delete, record: bound(marked, installed, cloned, replaced),
		},
		"which is recorded": {
			spec: byName, object: backend(bound(installed)), nodes: nodes{withImage(node("first", "m1")), withImage(renamed(node("other", "m3"), "b", "b"))},
			state: cleanup.Bound, step: cleanup.Bind, record: bound(installed, cloned), reason: "Bound",
		},
		"a record that protects the target from another policy outlasts a typo": {
			spec: byName + "target: {namespaces: [other]}", object: backend(bound(marked), annotated("other", bound(marked).Encode())),
			step: cleanup.Clear, record: bound(), reason: "Released",
		},
		"but goes once the node is back": {
			spec: byName + "target: {namespaces: [other]}", object: backend(bound(), annotated("other", bound().Encode())), nodes: nodes{node("second", "m1")},
			step: cleanup.Release, reason: "Released",
		},
		"a volume that keeps its claim is deleted": {
			spec: volumes, object: backend(bound(marked, claim("c1")), claimed("c1")), state: cleanup.Stale, step: cleanup.Delete, record: bound(marked, claim("c1")),
		},
		"so is one that has lost it": {
			spec: volumes, object: backend(bound(marked, claim("c1"))), state: cleanup.Stale, step: cleanup.Delete, record: bound(marked, claim("c1")),
		},
		"a claim is recorded while the node is there": {
			spec: volumes, object: backend(bound(claim("none")), claimed("c1")), nodes: nodes{node("first", "m1")},
			state: cleanup.Bound, step: cleanup.Bind, record: bound(claim("c1")), reason: "Bound",
		},
		"a volume that was claimed after its node went is let go": {
			spec: volumes, object: backend(bound(marked, claim("none")), claimed("c1")), state: cleanup.Unbound, step: cleanup.Release, reason: "InUse",
		},
		"one that was claimed on the machine that took the name now belongs to that": {
			spec: volumes + optIn, object: backend(bound(claim("c1")), claimed("c2")), nodes: nodes{node("second", "m2")},
			state: cleanup.Bound, step: cleanup.Bind, record: bound(on("second", "m2"), claim("c2")), reason: "NodeReplaced",
		},
		"a mark with no claim in it gains the present one, and keeps its time": {
			spec: volumes, object: backend(bound(marked), claimed("c1")), state: cleanup.Stale, step: cleanup.Mark, record: bound(marked, claim("c1")), reason: "Stale",
		},
		"a hostname finds a node of another name": {
			spec: byHostname, object: backend(nil), nodes: nodes{renamed(node("first", "m1"), "ip-1", "a"), renamed(node("decoy", "m2"), "a", "x")},
			state: cleanup.Bound, step: cleanup.Bind, record: bound(hosted, func(b *ownership.Binding) { b.Node = "ip-1" }), reason: "Bound",
		},
		"a node that lost its hostname label is still there": {
			spec: byHostname, object: backend(bound(hosted)), nodes: nodes{renamed(node("first", "m1"), "a", "")}, state: cleanup.Bound, record: bound(hosted),
		},
		"a machine that comes back under another name is found by its hostname": {
			spec: byHostname + optIn, object: backend(bound(hosted, marked)), nodes: nodes{renamed(node("twin", "m2"), "c", "a"), renamed(node("second", "m1"), "b", "a")},
			state: cleanup.Bound, step: cleanup.Clear, record: bound(hosted, on("second", "m1"), func(b *ownership.Binding) { b.Node = "b" }), reason: "NodeReturned",
		},
		"a hostname that two nodes have binds to neither": {
			spec: byHostname, object: backend(nil), nodes: nodes{node("first", "m1"), renamed(node("twin", "m2"), "b", "a")}, state: cleanup.Unbound, reason: "Unbound",
		},
		"a node that came and went before its return was written restarts the wait": {
			spec: byName, object: backend(bound(marked)), unwritten: bound(on("second", "m1")),
			state: cleanup.Stale, step: cleanup.Mark, record: bound(on("second", "m1"), afresh), reason: "Stale",
		},
		"a replica's own time gives way to the recorded one": {
			spec: byName, object: backend(bound(afresh)), unwritten: bound(marked), state: cleanup.Stale, record: bound(afresh),
		},
		"and its memory of an earlier Node gives way to the record of a later one": {
			spec: byName, object: backend(bound(on("second", "m1"), created)), unwritten: bound(marked),
			state: cleanup.Stale, step: cleanup.Mark, record: bound(on("second", "m1"), created, afresh), reason: "Stale",
		},
		"what is only remembered is written before anything is deleted": {
			spec: byName, object: backend(nil), unwritten: bound(marked), state: cleanup.Stale, step: cleanup.Mark, record: bound(marked), reason: "Stale",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := compile(t, test.spec)
			target := p.Observe(test.object)
			got := p.Decide(target, test.unwritten, cleanup.NewNodes(test.nodes...), now)
			assert.Equal(t, test.state, got.State)
			assert.Equal(t, test.step, got.Step)
			assert.Equal(t, test.record, got.Binding)

			note := p.ExplainState(target, got)
			if got.Step != "" && got.Step != cleanup.Delete {
				note = p.ExplainStep(&cleanup.Totals{}, target, got)
			}
			assert.Equal(t, test.reason, note.Reason)
			if note.Reason == "NodeReplaced" {
				assert.True(t, note.Warning)
			}
		})
	}
}

func TestNoWaitRunsWhileDisabled(t *testing.T) {
	p := compile(t, byName+"mode: Disabled")
	target := p.Observe(backend(bound()))
	unwritten := p.Unwritten(target, p.Decide(target, nil, cleanup.NewNodes(), left))

	enabled := left.Add(7 * day)
	assert.Equal(t, enabled.Add(day), compile(t, byName).Decide(target, unwritten, cleanup.NewNodes(), enabled).Deadline)
}

func TestTheLabelStaysForAnotherPolicy(t *testing.T) {
	p := compile(t, byName)
	target := p.Observe(backend(bound(marked), annotated("other", bound(marked).Encode())))
	got := p.Decide(target, nil, cleanup.NewNodes(node("second", "m1")), left.Add(time.Second))
	assert.Equal(t, cleanup.Clear, got.Step)
	assert.Equal(t, bound(on("second", "m1")), got.Binding)
	assert.True(t, got.Label)
}

func TestSelection(t *testing.T) {
	for spec, selected := range map[string]bool{
		`{namespaces: [team]}`:                 true,
		`{namespaces: [other]}`:                false,
		`{selector: {matchLabels: {app: db}}}`: false,
		`{when: object.spec.node == "b"}`:      false,
		// Were our own keys visible, marking a target would change whether it is one.
		`{selector: {matchExpressions: [{key: nodemuster.io/state, operator: DoesNotExist}]}}`: true,
		`{when: size(object.metadata.labels) + size(object.metadata.annotations) == 0}`:        true,
	} {
		t.Run(spec, func(t *testing.T) {
			p := compile(t, byName+"target: "+spec)
			assert.Equal(t, selected, p.Observe(backend(nil)) != nil)
			withRecord := p.Observe(backend(bound(marked)))
			require.NoError(t, withRecord.Failure)
			assert.Equal(t, selected, withRecord.Selected)
		})
	}
}

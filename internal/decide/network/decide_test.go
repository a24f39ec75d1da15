package network

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// world is a cluster in which everything is named "net", so that a namespace names an object.
type world struct {
	Cluster

	t    require.TestingT
	tick int64
}

func newWorld(t require.TestingT) *world {
	return &world{t: t, Cluster: Cluster{
		InstallNamespace: "install", Networks: map[Key]*Network{}, Attachments: map[Key]*pb.Attachment{},
		Namespaces: map[string]bool{"install": false, "a": false, "b": false}, Orphaning: map[Key]types.UID{},
	}}
}

func in(namespace string) Key { return Key{Namespace: namespace, Name: "net"} }

func (w *world) uid() string { w.tick++; return fmt.Sprint("uid-", w.tick) }

// apply creates or edits an sriov network with these other fields.
func (w *world) apply(namespace, fields string) *world {
	object := &v1alpha1.DeviceNetwork{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "net", UID: types.UID(w.uid())}}
	object.CreationTimestamp = metav1.Unix(w.tick, 0)
	if old := w.Networks[in(namespace)]; old != nil {
		*object = *old.DeviceNetwork
	}
	object.Generation++
	object.Spec = spec(w.t, "resourceName: example.com/vfs, sriov: {}, "+fields)
	w.Networks[in(namespace)] = New(object, nil)
	return w
}

func (w *world) remove(namespace string) { delete(w.Networks, in(namespace)) }

// orphan deletes the install's network as the planner sees `kubectl delete --cascade=orphan`.
func (w *world) orphan() *world {
	w.Orphaning[in("install")] = w.Networks[in("install")].UID
	w.remove("install")
	return w
}

// restore replaces an attachment with a copy from a backup, on which the remote owner is void.
func (w *world) restore(namespace string) *world {
	w.Attachments[in(namespace)].Uid, w.Attachments[in(namespace)].RemoteOwnerUid = w.uid(), ""
	return w
}

func (w *world) handMake(namespace string, owners ...*pb.ObjectRef) *world {
	w.Attachments[in(namespace)] = &pb.Attachment{Uid: w.uid(), Config: "{}", Owners: owners}
	return w
}

// converge carries out decisions, and records statuses, until none is left. It returns them in order.
func (w *world) converge() (done []*pb.AttachmentAction) {
	for before := -1; before < len(done); {
		before = len(done)
		require.Less(w.t, before, 10, "the decisions never end")
		for _, namespace := range []string{"a", "b", "install", "absent"} {
			if action := w.Decide(in(namespace)); action != nil {
				done = append(done, action)
				w.carryOut(action)
			}
		}
	}
	for _, n := range w.Networks {
		if n.Status.AttachmentUID = ""; w.Owns(n) {
			n.Status.AttachmentUID = types.UID(w.Attachments[n.Target()].GetUid())
		}
	}
	return done
}

func (w *world) carryOut(action *pb.AttachmentAction) {
	at := in(action.GetNamespace())
	delete(w.Attachments, at)
	if action.GetAfter() != nil {
		w.Attachments[at] = proto.CloneOf(action.GetAfter())
		if w.Attachments[at].Uid = action.GetBefore().GetUid(); action.GetBefore() == nil {
			w.Attachments[at].Uid = w.uid()
		}
	}
}

// enforced applies a network and carries out its actions.
func (w *world) enforced(namespace, fields string) *world {
	w.apply(namespace, fields).converge()
	return w
}

func (w *world) states() string {
	var states []string
	for n := range maps.Values(w.Networks) {
		states = append(states, fmt.Sprint(n.Namespace, " ", w.VerdictFor(n).Reason))
	}
	slices.Sort(states)
	return strings.Join(states, ", ")
}

func describe(actions []*pb.AttachmentAction) string {
	var words []string
	for _, action := range actions {
		words = append(words, Verb(action)+" "+action.GetNamespace())
	}
	return strings.Join(words, ", ")
}

var sriovNetwork = &pb.ObjectRef{ApiVersion: "sriovnetwork.openshift.io/v1", Kind: "SriovNetwork", Name: "net", Uid: "theirs"}

func TestDecide(t *testing.T) {
	const toA, toB, broken = "networkNamespace: a", "networkNamespace: b", "ipam: {subnet: x}"
	for name, test := range map[string]struct {
		given           func(*world)
		actions, states string
	}{
		"an attachment goes beside its network": {func(w *world) { w.apply("a", "") }, "create a", "a Ready"},
		"the install may place one elsewhere":   {func(w *world) { w.apply("install", toA) }, "create a", "install Ready"},
		"nobody else may":                       {func(w *world) { w.apply("b", toA) }, "", "b NotAllowed"},
		"a missing namespace is waited for":     {func(w *world) { w.apply("install", "networkNamespace: absent") }, "", "install NamespaceMissing"},
		"so is one that is being deleted":       {func(w *world) { w.apply("a", "").Namespaces["a"] = true }, "", "a NamespaceMissing"},
		"a network's own namespace may lag":     {func(w *world) { w.apply("absent", "") }, "create absent", "absent Ready"},
		"Multus is waited for":                  {func(w *world) { w.apply("a", "").Unusable = &Verdict{Reason: MultusMissing} }, "", "a MultusMissing"},

		"an edit is repaired":       {func(w *world) { w.enforced("a", "").Attachments[in("a")].ResourceName = "x" }, "update a", "a Ready"},
		"so is a lost record":       {func(w *world) { w.enforced("install", toA).Attachments[in("a")].Record = "" }, "update a", "install Ready"},
		"so is a restored owner":    {func(w *world) { w.enforced("a", "").remove("a"); w.apply("a", "") }, "update a", "a Ready"},
		"so is a remote one":        {func(w *world) { w.enforced("install", toA).remove("install"); w.apply("install", toA) }, "update a", "install Ready"},
		"a move creates first":      {func(w *world) { w.enforced("install", toA).apply("install", toB) }, "create b, delete a", "install Ready"},
		"a move home does too":      {func(w *world) { w.enforced("install", toA).apply("install", "") }, "create install, delete a", "install Ready"},
		"a move to nowhere is safe": {func(w *world) { w.enforced("install", toA).apply("install", "networkNamespace: absent") }, "", "install NamespaceMissing"},
		"so is one into a conflict": {func(w *world) { w.enforced("install", toA).handMake("b").apply("install", toB) }, "", "install Conflict"},
		"so is one whose new attachment is being deleted": {func(w *world) {
			w.enforced("install", toA).apply("install", toB).carryOut(w.Decide(in("b")))
			w.Attachments[in("b")].Terminating = true
		}, "", "install Conflict"},

		"an orphan elsewhere loses only its owner":    {func(w *world) { w.enforced("install", toA).orphan() }, "update a", ""},
		"and then outlasts a restart":                 {func(w *world) { w.enforced("install", toA).orphan().converge(); clear(w.Orphaning) }, "", ""},
		"a new network of its name does not move it":  {func(w *world) { w.enforced("install", toA).orphan().apply("install", toB) }, "update a, create b", "install Ready"},
		"but may adopt it":                            {func(w *world) { w.enforced("install", toA).orphan().apply("install", toA) }, "update a", "install Ready"},
		"a waiting network does not inherit it":       {func(w *world) { w.enforced("install", toA).enforced("a", "").orphan() }, "update a", "a Conflict"},
		"a restored attachment waits for its network": {func(w *world) { w.enforced("install", toA).restore("a").remove("install") }, "", ""},
		"and then goes with it again":                 {func(w *world) { w.enforced("install", toA).restore("a").converge(); w.remove("install") }, "delete a", ""},

		"a deleted network's attachment goes": {func(w *world) { w.enforced("install", toA).enforced("b", ""); clear(w.Networks) }, "delete a, delete b", ""},
		"unless it was orphaned on purpose":   {func(w *world) { w.enforced("a", "").remove("a"); w.Attachments[in("a")].Owners = nil }, "", ""},
		"an orphaning is not undone": {func(w *world) {
			w.enforced("a", "").Networks[in("a")].DeletionTimestamp = new(metav1.Now())
			w.Attachments[in("a")].Owners = nil
		}, "", "a Pending"},
		"a copy in another namespace is hand-made": {func(w *world) { w.enforced("install", toA).Attachments[in("b")] = w.Attachments[in("a")] }, "", "install Ready"},

		"a dry run creates nothing":        {func(w *world) { w.apply("a", "dryRun: true") }, "", "a DryRun"},
		"a dry run freezes what it has":    {func(w *world) { w.enforced("install", toA).apply("install", toB+", dryRun: true") }, "", "install DryRun"},
		"so does an invalid network":       {func(w *world) { w.enforced("install", toA).apply("install", toB+", "+broken) }, "", "install Invalid"},
		"so does one that is not allowed":  {func(w *world) { w.enforced("a", "").apply("a", toB) }, "", "a NotAllowed"},
		"a dry run is in nobody's way":     {func(w *world) { w.apply("a", "dryRun: true").apply("install", toA) }, "create a", "a Conflict, install Ready"},
		"a frozen attachment is not taken": {func(w *world) { w.enforced("a", "").apply("a", broken).apply("install", toA) }, "", "a Invalid, install Conflict"},

		"a hand-made attachment is left":     {func(w *world) { w.handMake("a").apply("a", "") }, "", "a Conflict"},
		"so is another owner's":              {func(w *world) { w.handMake("a", sriovNetwork).apply("a", "") }, "", "a Conflict"},
		"even if it was ours":                {func(w *world) { w.enforced("a", "").remove("a"); w.Attachments[in("a")].Owners[0] = sriovNetwork }, "", ""},
		"takeOver changes it in place":       {func(w *world) { w.handMake("a", sriovNetwork).apply("a", "takeOver: true") }, "update a", "a Ready"},
		"one on its way out is waited for":   {func(w *world) { w.enforced("a", "").Attachments[in("a")].Terminating = true }, "", "a Conflict"},
		"of two new networks the older wins": {func(w *world) { w.apply("a", "").apply("install", toA) }, "create a", "a Ready, install Conflict"},
		"the owner beats an older network":   {func(w *world) { w.apply("install", toB).enforced("a", "").apply("install", toA) }, "", "a Ready, install Conflict"},
		"takeOver beats a holder":            {func(w *world) { w.enforced("a", "").apply("install", toA+", takeOver: true") }, "update a", "a Conflict, install Ready"},
		"but not one with takeOver":          {func(w *world) { w.enforced("a", "takeOver: true").apply("install", toA+", takeOver: true") }, "", "a Ready, install Conflict"},
		"the loser inherits it, with no gap": {func(w *world) { w.enforced("install", toA).enforced("a", "").remove("install") }, "update a", "a Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test.given(w)
			assert.Equal(t, test.actions, describe(w.converge()))
			assert.Equal(t, test.states, w.states())
		})
	}
}

func TestOnlyAnAttachmentBesideItsNetworkHasAnOwnerReference(t *testing.T) {
	w := newWorld(t).enforced("a", "").enforced("install", "networkNamespace: b")
	beside, elsewhere := w.Attachments[in("a")], w.Attachments[in("b")]
	require.Len(t, beside.GetOwners(), 1)
	assert.EqualValues(t, w.Networks[in("a")].UID, beside.GetOwners()[0].GetUid())
	assert.Empty(t, elsewhere.GetOwners())
	assert.JSONEq(t, `{"from": "install", "attachment": "b/net"}`, elsewhere.GetRecord())
}

func TestTakingAnAbandonedAttachmentReliesOnBothNetworks(t *testing.T) {
	w := newWorld(t).enforced("install", "networkNamespace: a").enforced("a", "")
	w.remove("install")
	var reads []string
	for _, ref := range w.Decide(in("a")).GetReliesOn() {
		reads = append(reads, fmt.Sprintf("%s %q %d", ref.GetNamespace(), ref.GetUid(), ref.GetGeneration()))
	}
	assert.Equal(t, []string{fmt.Sprintf("a %q 1", w.Networks[in("a")].UID), `install "" 0`}, reads)
}

package network

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestPlan(t *testing.T) {
	unsaved := func(namespace, fields string) []*v1alpha1.DeviceNetwork {
		return []*v1alpha1.DeviceNetwork{{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "net"},
			Spec:       spec(t, "resourceName: example.com/vfs, sriov: {}, "+fields),
		}}
	}
	for name, test := range map[string]struct {
		unsaved          []*v1alpha1.DeviceNetwork
		prune            bool
		changes, blocked string
	}{
		"the same again changes nothing":    {unsaved: unsaved("install", "networkNamespace: a")},
		"a dry run counts as enforced":      {unsaved: unsaved("b", "dryRun: true"), changes: "create b"},
		"an edit is an update":              {unsaved: unsaved("install", "networkNamespace: a, capabilities: {ips: true}"), changes: "update a"},
		"a move shows both of its steps":    {unsaved: unsaved("install", "networkNamespace: b"), changes: "delete a, create b"},
		"prune deletes what the files lack": {unsaved: unsaved("b", ""), prune: true, changes: "delete a, create b"},
		"a clash is named":                  {unsaved: unsaved("a", ""), blocked: "a/net Conflict"},
		"so is a missing namespace":         {unsaved: unsaved("absent", ""), blocked: "absent/net NamespaceMissing"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).enforced("install", "networkNamespace: a")
			plan := w.Plan(test.unsaved, test.prune)
			assert.Equal(t, test.changes, describe(plan.GetChanges()))
			var blocked string
			for _, network := range plan.GetBlocked() {
				blocked += network.GetNetwork() + " " + network.GetReason()
			}
			assert.Equal(t, test.blocked, blocked)
			assert.Empty(t, w.converge(), "planning changed the cluster")
			assert.Equal(t, "install Ready", w.states())
		})
	}
}

// Whatever happens, deciding ends, does what Plan foretold, and spares what is not ours.
func TestAnyHistory(t *testing.T) {
	namespaces := rapid.SampledFrom([]string{"install", "a", "b"})
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		t.Repeat(map[string]func(*rapid.T){
			"apply": func(t *rapid.T) {
				w.apply(namespaces.Draw(t, "in"), fmt.Sprintf("networkNamespace: %q, takeOver: %t, ipam: %s",
					rapid.SampledFrom([]string{"", "", "a", "b", "absent"}).Draw(t, "target"), rapid.Bool().Draw(t, "takeOver"),
					rapid.SampledFrom([]string{"{}", "{type: dhcp}", "{invalid: true}"}).Draw(t, "ipam")))
			},
			"delete a network":     func(t *rapid.T) { w.remove(namespaces.Draw(t, "in")) },
			"delete an attachment": func(t *rapid.T) { delete(w.Attachments, in(namespaces.Draw(t, "in"))) },
			"hand-make":            func(t *rapid.T) { w.handMake(namespaces.Draw(t, "in")) },
			"converge": func(t *rapid.T) {
				plan, before := w.Plan(nil, false).GetChanges(), maps.Clone(w.Attachments)
				done := w.converge()
				require.ElementsMatch(t, steps(plan), steps(done))
				for _, action := range done {
					if old := before[in(action.GetNamespace())]; old != nil && old.GetRecord() == "" {
						require.Equal(t, "takeOver is set", action.GetReason())
						require.True(t, slices.ContainsFunc(w.Requesters(in(action.GetNamespace())), func(n *Network) bool { return n.Spec.TakeOver }))
					}
				}
				require.NotContains(t, w.states(), Pending)
			},
		})
	})
}

func steps(actions []*pb.AttachmentAction) (lines []string) {
	for _, action := range actions {
		lines = append(lines, fmt.Sprint(Verb(action), action.GetNamespace(), action.GetNetwork(), action.GetAfter().GetConfig()))
	}
	return lines
}

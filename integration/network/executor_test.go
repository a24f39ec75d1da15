package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// These are the races that a planner can lose: each action was right when it was made.
func TestTheExecutorChecksWhatAnActionReliedOn(t *testing.T) {
	update := func(_ *fixture, action *pb.AttachmentAction) {
		action.After = &pb.Attachment{Config: "new", Record: action.GetBefore().GetRecord()}
	}
	absent := func(f *fixture, action *pb.AttachmentAction) {
		action.ReliesOn = []*pb.ObjectRef{{Kind: "DeviceNetwork", Namespace: install, Name: f.name}}
	}
	edit := func(patch string) func(*fixture, *pb.AttachmentAction) {
		return func(f *fixture, _ *pb.AttachmentAction) { f.Resource(kube.Attachments, f.name).Patch(f.name, patch) }
	}
	networkGone := func(f *fixture, action *pb.AttachmentAction) {
		// The planner leaves an attachment beside a deleted network to the test, as it has no owner reference.
		record := ownership.AttachmentRecord(f.name, types.NamespacedName{Namespace: f.name, Name: f.name})
		f.Resource(kube.Attachments, f.name).Patch(f.name, `metadata: {annotations: {nodemuster.io/network: '`+record+`'}}`)
		action.Before = kube.AttachmentToProto(f.attachment(f.name))
		action.ReliesOn = []*pb.ObjectRef{{Kind: "DeviceNetwork", Namespace: f.name, Name: f.name}}
	}
	type steps = []func(*fixture, *pb.AttachmentAction)

	for name, test := range map[string]struct {
		steps   steps
		outcome pb.Outcome
		config  string
	}{
		"an update outlives a new label": {steps{update, edit(`metadata: {labels: {a: b}}`)}, pb.Outcome_OUTCOME_APPLIED, "new"},
		"one already made is unchanged":  {steps{update, edit(`spec: {config: new}`)}, pb.Outcome_OUTCOME_UNCHANGED, "new"},
		"one meeting a new owner is stale": {
			steps{update, edit(`metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]}`)}, pb.Outcome_OUTCOME_STALE, "{}",
		},
		"one meeting another object is gone": {
			steps{update, func(f *fixture, _ *pb.AttachmentAction) {
				f.Resource(kube.Attachments, f.name).Delete(f.name)
				f.createAttachment(f.name, "")
			}}, pb.Outcome_OUTCOME_GONE, "{}",
		},
		"a create never overwrites":            {steps{update, func(_ *fixture, a *pb.AttachmentAction) { a.Before = nil }}, pb.Outcome_OUTCOME_STALE, "{}"},
		"a delete outlives a new label":        {steps{networkGone, edit(`metadata: {labels: {a: b}}`)}, pb.Outcome_OUTCOME_APPLIED, ""},
		"one that meets no record is stale":    {steps{networkGone, edit(`metadata: {annotations: null}`)}, pb.Outcome_OUTCOME_STALE, "{}"},
		"so is one whose network is back":      {steps{networkGone, func(f *fixture, _ *pb.AttachmentAction) { f.network(f.name, sriov, "dryRun: true") }}, pb.Outcome_OUTCOME_STALE, "{}"},
		"one of a hand-made object is refused": {steps{absent}, pb.Outcome_OUTCOME_REFUSED, "{}"},
		"so is one that reads another network": {steps{networkGone, absent}, pb.Outcome_OUTCOME_REFUSED, "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			action := &pb.AttachmentAction{Namespace: f.name, Name: f.name, Before: kube.AttachmentToProto(f.createAttachment(f.name, ""))}
			for _, step := range test.steps {
				step(f, action)
			}
			client := pb.NewExecutorServiceClient(f.Dial(executor))
			result := testenv.ApplyActions(t, client, &pb.Action{Kind: &pb.Action_Attachment{Attachment: action}})[0]
			assert.Equal(t, test.outcome, result.GetOutcome(), result.GetMessage())
			assert.Equal(t, test.config, config(f.attachment(f.name)))
		})
	}
}

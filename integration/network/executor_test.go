package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// These are the races that a planner can lose: each action was right when it was made.
func TestTheExecutorChecksWhatAnActionReliedOn(t *testing.T) {
	update := func(_ *rig, action *pb.AttachmentAction) {
		action.After = &pb.Attachment{Config: "new", Record: action.GetBefore().GetRecord()}
	}
	absent := func(r *rig, action *pb.AttachmentAction) {
		action.ReliesOn = []*pb.ObjectRef{{Kind: "DeviceNetwork", Namespace: install, Name: r.name}}
	}
	edit := func(patch string) func(*rig, *pb.AttachmentAction) {
		return func(r *rig, _ *pb.AttachmentAction) { r.patch(kube.Attachments, r.name, patch) }
	}
	networkGone := func(r *rig, action *pb.AttachmentAction) {
		// The planner leaves an attachment beside a deleted network to the test, as it has no owner reference.
		record := ownership.AttachmentRecord(r.name, types.NamespacedName{Namespace: r.name, Name: r.name})
		r.patch(kube.Attachments, r.name, `metadata: {annotations: {nodemuster.io/network: '`+record+`'}}`)
		action.Before = kube.AttachmentToProto(r.attachment(r.name))
		action.ReliesOn = []*pb.ObjectRef{{Kind: "DeviceNetwork", Namespace: r.name, Name: r.name}}
	}
	type steps = []func(*rig, *pb.AttachmentAction)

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
			steps{update, func(r *rig, _ *pb.AttachmentAction) { r.delete(kube.Attachments, r.name); r.handMake(r.name, "") }}, pb.Outcome_OUTCOME_GONE, "{}",
		},
		"a create never overwrites":            {steps{update, func(_ *rig, a *pb.AttachmentAction) { a.Before = nil }}, pb.Outcome_OUTCOME_STALE, "{}"},
		"a delete outlives a new label":        {steps{networkGone, edit(`metadata: {labels: {a: b}}`)}, pb.Outcome_OUTCOME_APPLIED, ""},
		"one that meets no record is stale":    {steps{networkGone, edit(`metadata: {annotations: null}`)}, pb.Outcome_OUTCOME_STALE, "{}"},
		"so is one whose network is back":      {steps{networkGone, func(r *rig, _ *pb.AttachmentAction) { r.network(r.name, sriov, "dryRun: true") }}, pb.Outcome_OUTCOME_STALE, "{}"},
		"one of a hand-made object is refused": {steps{absent}, pb.Outcome_OUTCOME_REFUSED, "{}"},
		"so is one that reads another network": {steps{networkGone, absent}, pb.Outcome_OUTCOME_REFUSED, "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			action := &pb.AttachmentAction{Namespace: r.name, Name: r.name, Before: kube.AttachmentToProto(r.handMake(r.name, ""))}
			for _, step := range test.steps {
				step(r, action)
			}
			stream, err := pb.NewExecutorServiceClient(r.Dial(executor)).Apply(t.Context(), &pb.ApplyRequest{
				Actions: []*pb.Action{{Kind: &pb.Action_Attachment{Attachment: action}}},
			})
			require.NoError(t, err)
			result, err := stream.Recv()
			require.NoError(t, err)
			assert.Equal(t, test.outcome, result.GetOutcome(), result.GetMessage())
			assert.Equal(t, test.config, config(r.attachment(r.name)))
		})
	}
}

package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func (w *world) awsPolicy(name, spec string) {
	if w.node.GetProviderId() == "" {
		w.node.ProviderId = "aws:///us-east-1a/i-1"
	}
	w.save(CompileNICPolicy(&v1alpha1.NICPolicy{ObjectMeta: w.meta(name), Spec: parse[v1alpha1.NICPolicySpec](w.t, spec)}, w.options.Allowed), spec)
}

func eniMAC(number int) string { return fmt.Sprintf("02:00:00:00:00:%02x", number) }

// ena is the device of an ENI, with the addresses that the OS has given it.
func ena(bus, number int, addresses ...string) *pb.Device {
	device := nic(bus)
	device.Driver, device.GetNic().Interfaces = "ena", []*pb.Interface{{Name: fmt.Sprint("eth", bus), Mac: eniMAC(number), Addresses: addresses}}
	return device
}

// answerENIs answers the last policy's action with a result that lists the ENIs of those numbers.
func (w *world) answerENIs(result *pb.EniResult, numbers ...int) {
	for _, n := range numbers {
		result.Attached = append(result.Attached, &pb.Eni{Id: fmt.Sprint("eni-", n), Mac: eniMAC(n), Address: fmt.Sprintf("10.0.0.%d/24", n)})
	}
	works := w.decide().NICs.ENIs
	w.facts.ENIAnswers = []ENIAnswer{{works[len(works)-1].Action, result}}
}

// withTwoENIs has the policy x attach two ENIs, and the probe see them.
func (w *world) withTwoENIs() {
	w.awsPolicy("x", "aws: {count: 2}")
	w.answerENIs(&pb.EniResult{}, 1, 2)
	w.report(ena(1, 1), ena(2, 2))
	w.expect("record")
}

func (w *world) expectAskedFor(counts ...int32) {
	w.t.Helper()
	var got []int32
	for _, work := range w.decide().NICs.ENIs {
		got = append(got, work.Action.GetCount())
	}
	require.Equal(w.t, counts, got)
}

func TestAttachingENIs(t *testing.T) {
	scenarios(t, map[string]func(w *world){
		"the record outlasts the planner, and a lower count is a surplus": func(w *world) {
			w.withTwoENIs()
			w.restart()
			w.expect()
			w.expectVerdict("x", Converged, "", "2 of 2")
			w.awsPolicy("x", "aws: {count: 1}")
			w.expect()
			require.True(w.t, w.verdict("x").NIC.Surplus)
		},
		"a dry run records nothing": func(w *world) {
			w.awsPolicy("x", "dryRun: true, aws: {count: 2}")
			w.answerENIs(&pb.EniResult{}, 1)
			w.expect()
			w.expectVerdict("x", Pending, "", "1 of 2")
			require.Empty(w.t, w.last.AllChanges())
		},
		"only a lasting reason is a failure": func(w *world) {
			w.awsPolicy("x", "aws: {count: 2}")
			w.answerENIs(&pb.EniResult{Reason: "Throttled", Message: "slow", RetryAfter: durationpb.New(time.Second)})
			w.expect()
			w.expectVerdict("x", Pending, "", "0 of 2 ENIs are attached: slow")
			w.answerENIs(&pb.EniResult{Reason: ReasonUnavailable, Message: "down"})
			w.expect()
			w.expectVerdict("x", Failed, ReasonUnavailable, "0 of 2 ENIs are known to be attached: down")
			w.answerENIs(&pb.EniResult{Reason: "SubnetFull", Message: "full"}, 1)
			w.expect("record")
			w.expectVerdict("x", Failed, "SubnetFull", "1 of 2 ENIs are attached: full")
		},
		"an outage changes nothing on a node that has its ENIs": func(w *world) {
			w.withTwoENIs()
			w.answerENIs(&pb.EniResult{Reason: ReasonUnavailable})
			w.expect()
			w.expectVerdict("x", Converged, "", "2 of 2")
		},
		"an ENI that the probe no longer sees is lacking": func(w *world) {
			w.withTwoENIs()
			w.report(ena(1, 1), ena(2, 9))
			w.expect()
			w.expectVerdict("x", Pending, "", "1 of 2 ENIs are attached, and the probe does not see eni-2")
			require.Equal(w.t, 1, w.last.NICs.ENIs[0].Unseen)
		},
		"one that it has yet to see counts, but is checked again": func(w *world) {
			w.awsPolicy("x", "aws: {count: 2}")
			w.answerENIs(&pb.EniResult{}, 1, 2)
			w.report(ena(1, 1))
			w.expect("record")
			w.expectVerdict("x", Converged, "", "2 of 2 ENIs are attached, and the probe does not see eni-2")
			require.Equal(w.t, 1, w.last.NICs.ENIs[0].Unseen)
		},
		"another instance under the Node's name starts from none": func(w *world) {
			w.withTwoENIs()
			w.node.ProviderId = "aws:///us-east-1a/i-2"
			w.expect("record")
			w.expectVerdict("x", Pending, "", "0 of 2")
		},
		"a node whose kubelet is silent gets none": func(w *world) {
			w.awsPolicy("x", "aws: {count: 2}")
			w.condition("Ready", "Unknown")
			w.expectAskedFor()
			w.expectVerdict("x", Unknown, "", "kubelet is silent")
			w.condition("Ready", "False")
			w.expectAskedFor(2)
		},
		"a provider id that the executor would refuse is not sent": func(w *world) {
			for _, w.node.ProviderId = range []string{"gce://a/b/c", "aws:///" + strings.Repeat("x", maxProviderID)} {
				w.awsPolicy("x", "aws: {count: 2}")
				w.expectAskedFor()
				w.expectVerdict("x", Failed, ReasonNotOnAWS, "narrow")
			}
		},
	})
}

func TestTwoPoliciesShareANodeOnlyInDifferentSubnets(t *testing.T) {
	scenarios(t, map[string]func(w *world){
		"on a new node the older goes ahead": func(w *world) {
			w.awsPolicy("x", "aws: {count: 2}")
			w.awsPolicy("y", "aws: {count: 3}")
			w.awsPolicy("z", "aws: {count: 1, subnetID: subnet-1}")
			w.expectAskedFor(2, 0, 1)
			w.expectVerdict("y", Failed, ReasonConflict, "NICPolicy/x is older")
		},
		"a renamed policy waits until the ENIs are tagged for it": func(w *world) {
			w.withTwoENIs()
			w.delete("x")
			w.awsPolicy("y", "aws: {count: 2}")
			w.expectAskedFor(0)
			w.expectVerdict("y", Failed, ReasonConflict, "NICPolicy/x")
			w.answerENIs(&pb.EniResult{}, 1, 2)
			w.expect("record")
			w.expectVerdict("y", Converged, "", "2 of 2")
		},
		"even if its subnet was edited before the rename": func(w *world) {
			w.withTwoENIs()
			w.awsPolicy("x", "aws: {count: 2, subnetID: subnet-1}")
			w.awsPolicy("y", "aws: {count: 2, subnetID: subnet-1}")
			w.expectAskedFor(2, 0)
			w.delete("x")
			w.expectAskedFor(0)
			w.expectVerdict("y", Failed, ReasonConflict, "belong to NICPolicy/x")
			w.awsPolicy("x", "aws: {count: 0}")
			w.expectAskedFor(2, 0)
		},
		"or until they have been detached": func(w *world) {
			w.withTwoENIs()
			w.delete("x")
			w.awsPolicy("y", "aws: {count: 2}")
			w.report()
			w.expectAskedFor(2)
		},
	})
}

func TestPoolsSeeWhatEC2SaysOfAnENI(t *testing.T) {
	w := newWorld(t)
	w.withTwoENIs()
	w.pool("data", `select: 'device.nic.attachedBy == "x"', annotation: example.com/nics, annotationExpression: 'device.nic.interfaces[0].addresses'`)
	w.report(ena(1, 1, "fe80::1/64", "10.0.0.1/32"), ena(2, 2), ena(3, 9, "10.0.0.9/24"))
	w.expectChanges("+annotation example.com/nics")
	require.JSONEq(t, `[["10.0.0.1/24", "fe80::1/64"], ["10.0.0.2/24"]]`, w.node.GetAnnotations()["example.com/nics"])

	w.delete("x")
	w.restart()
	w.report(ena(4, 1, "fe80::1/64"), ena(5, 2), ena(1, 9))
	w.expectChanges()
}

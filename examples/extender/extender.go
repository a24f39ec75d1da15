package main

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"google.golang.org/grpc/status"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// requirement is the pod annotation that holds an expression, such as "size(gpus) == 8".
const requirement = "scheduling.nodemuster.io/where"

// plannerTimeout is below kube-scheduler's five seconds, after which it would skip the extender.
const plannerTimeout = 3 * time.Second

type extender struct {
	planner pb.PlannerServiceClient
}

func (e extender) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /filter", verb(e.filter))
	mux.Handle("POST /prioritize", verb(e.prioritize))
	return mux
}

// verb serves one of the scheduler's calls: JSON in, JSON out.
func verb[Result any](answer func(ctx context.Context, where string, candidates []string) Result) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil || args.Pod == nil || args.NodeNames == nil {
			http.Error(w, "want a pod and node names; set nodeCacheCapable: true", http.StatusBadRequest)
			return
		}
		// Encoding fails only if the scheduler has hung up.
		_ = json.NewEncoder(w).Encode(answer(r.Context(), args.Pod.Annotations[requirement], *args.NodeNames))
	}
}

// find returns the hardware of each node that meets the expression.
func (e extender) find(ctx context.Context, where string) (map[string]*pb.Hardware, error) {
	ctx, cancel := context.WithTimeout(ctx, plannerTimeout)
	defer cancel()
	found, err := e.planner.FindNodes(ctx, &pb.FindNodesRequest{Where: where})
	nodes := map[string]*pb.Hardware{}
	for _, node := range found.GetNodes() {
		nodes[node.GetName()] = node.GetHardware()
	}
	return nodes, err
}

// filter lets a pod with no requirement through untouched, so a planner that is down delays only those with one.
func (e extender) filter(ctx context.Context, where string, candidates []string) extenderv1.ExtenderFilterResult {
	if where == "" {
		return extenderv1.ExtenderFilterResult{NodeNames: &candidates}
	}
	// A failure rejects every node, and is not returned as the result's Error. kube-scheduler answers that by skipping an
	// ignorable extender, which would put the pod on any node.
	reason := "node(s) lack the hardware in " + requirement
	capable, err := e.find(ctx, where)
	if err != nil {
		reason = "node(s) could not be checked against " + requirement + ": " + status.Convert(err).Message()
	}
	// Unresolvable tells the scheduler that evicting pods would not help.
	result := extenderv1.ExtenderFilterResult{NodeNames: &[]string{}, FailedAndUnresolvableNodes: extenderv1.FailedNodesMap{}}
	for _, name := range candidates {
		if capable[name] != nil {
			*result.NodeNames = append(*result.NodeNames, name)
		} else {
			result.FailedAndUnresolvableNodes[name] = reason
		}
	}
	return result
}

// prioritize prefers the nodes whose GPUs are closest to their NICs.
func (e extender) prioritize(ctx context.Context, where string, candidates []string) extenderv1.HostPriorityList {
	scores := extenderv1.HostPriorityList{}
	if where == "" {
		return scores
	}
	capable, _ := e.find(ctx, where) // With no answer, every node scores 0.
	for _, name := range candidates {
		scores = append(scores, extenderv1.HostPriority{Host: name, Score: int64(capable[name].GetCloseness()) * extenderv1.MaxExtenderPriority / 100})
	}
	return scores
}

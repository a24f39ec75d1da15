package node

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

func TestWhenAGateShutsAPodOut(t *testing.T) {
	const (
		everywhere = `taint: {key: example.com/gate, effect: NoSchedule}`
		onGPUs     = everywhere + `, nodeSelector: {matchLabels: {pool: gpu}}`
		onSystem   = `taint: {key: example.com/other, effect: NoSchedule}, nodeSelector: {matchLabels: {pool: system}}`
	)
	inPool := func(pool string, taints ...string) *pb.Node {
		node := &pb.Node{Name: pool, Labels: map[string]string{"pool": pool}}
		for _, key := range taints {
			node.Taints = append(node.Taints, &pb.Taint{Key: key, Effect: "NoSchedule"})
		}
		return node
	}
	both := []*pb.Node{inPool("gpu"), inPool("system")}
	for name, test := range map[string]struct {
		// The first gate is the one that reports.
		gates []string
		pod   string
		nodes []*pb.Node
		want  bool
	}{
		"it selects every node":                   {[]string{everywhere}, ``, both, true},
		"it selects every node, and none is left": {[]string{everywhere}, ``, nil, true},
		"it is a dry run":                         {[]string{everywhere + ", dryRun: true"}, ``, both, true},
		"it evicts":                               {[]string{`taint: {key: example.com/gate, effect: NoExecute}`}, ``, both, true},
		"it only discourages":                     {[]string{`taint: {key: example.com/gate, effect: PreferNoSchedule}`}, ``, both, false},
		"the pod tolerates it":                    {[]string{everywhere}, `tolerations: [{key: example.com/gate, operator: Exists}]`, both, false},
		"the pod tolerates another value":         {[]string{everywhere}, `tolerations: [{key: example.com/gate, value: other}]`, both, true},
		"it leaves a node":                        {[]string{onGPUs}, ``, both, false},
		"it leaves a node that is cordoned":       {[]string{onGPUs}, ``, []*pb.Node{inPool("gpu"), inPool("system", corev1.TaintNodeUnschedulable)}, false},
		"it leaves a node that is reserved":       {[]string{onGPUs}, ``, []*pb.Node{inPool("gpu"), inPool("system", "dedicated")}, true},
		"it leaves a node that the pod avoids":    {[]string{onGPUs}, `nodeSelector: {pool: gpu}`, both, true},
		"it has closed the only node":             {[]string{onGPUs}, ``, []*pb.Node{inPool("gpu", "example.com/gate")}, true},
		"another gate takes the rest":             {[]string{onGPUs, onSystem}, ``, both, true},
		"a dry run would take the rest":           {[]string{onGPUs, onSystem + ", dryRun: true"}, ``, both, false},
		"only another gate selects nodes":         {[]string{onGPUs, onSystem}, ``, []*pb.Node{inPool("system")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var gates []*node.Rule
			for _, spec := range test.gates {
				gate := &v1alpha1.ReadinessRule{}
				gate.Name = spec
				require.NoError(t, yaml.UnmarshalStrict([]byte(`{checks: [{name: c, expression: "true"}], `+spec+`}`), &gate.Spec))
				gates = append(gates, node.CompileReadinessRule(gate, nil))
				require.NoError(t, gates[len(gates)-1].Err)
			}
			pod := &corev1.Pod{}
			require.NoError(t, yaml.UnmarshalStrict([]byte("{"+test.pod+"}"), &pod.Spec))
			assert.Equal(t, test.want, shutsOut(gates[0], gates, pod, slices.Values(test.nodes)))
		})
	}
}

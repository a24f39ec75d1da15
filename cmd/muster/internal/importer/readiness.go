package importer

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/services/policy"
)

// readinessRule copies the spec, which is valid as it stands, and notes where the two controllers differ.
func (o options) readinessRule(document []byte) (*result, error) {
	var spec policy.ReadinessRuleSpec
	r, err := read(document, policy.KindReadinessRule, &spec)
	if err != nil {
		return nil, err
	}
	r.Metadata.Namespace, r.Spec = "", &spec
	spec.DryRun = spec.DryRun || o.dryRun || r.incomplete
	if spec.EnforcementMode == policy.BootstrapOnly {
		r.note("bootstrap markers do not carry over: a node that passed once but fails now will be tainted until it passes; `muster plan` lists any")
	}
	if spec.Taint.Effect == corev1.TaintEffectNoExecute && spec.MaxUnavailable == nil {
		r.note("a NoExecute rule now taints at most 10%% of the nodes in use at a time; set maxUnavailable to 100%% for no cap, as before")
	}
	return r, nil
}

package importer

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// readinessRule copies the spec, which is valid as it stands, and notes where the two controllers differ.
func (o options) readinessRule(document []byte) (*result, error) {
	var spec v1alpha1.ReadinessRuleSpec
	r, err := read(document, v1alpha1.KindReadinessRule, &spec)
	if err != nil {
		return nil, err
	}
	switch selector := spec.NodeSelector; {
	case selector == nil:
		// The old controller's CRD requires the field, so such a rule never ran. Ours would take it to mean every node.
		return nil, errors.New("spec.nodeSelector is missing: add one, or write `nodeSelector: {}` to gate every node")
	case len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		r.note("spec.nodeSelector is empty, so the rule gates every node, the control plane's too")
	}
	r.Metadata.Namespace, r.Spec = "", &spec
	spec.DryRun = spec.DryRun || o.dryRun || r.incomplete
	if spec.EnforcementMode == v1alpha1.BootstrapOnly {
		r.note("bootstrap markers do not carry over: a node that passed once but fails now will be tainted until it passes; `muster plan` lists any")
	}
	if spec.Taint.Effect == corev1.TaintEffectNoExecute && spec.MaxUnavailable == nil {
		r.note("a NoExecute rule now taints at most 10%% of the nodes in use at a time; set maxUnavailable to 100%% for no cap, as before")
	}
	return r, nil
}

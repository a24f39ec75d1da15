package testenv

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// Manifest returns a policy as a YAML document. The spec is a YAML flow mapping without its braces.
func Manifest(kind v1alpha1.Kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", v1alpha1.GroupVersion, kind, name, spec)
}

// ApplyPolicy creates or edits the policy that Manifest describes.
func (c *Cluster) ApplyPolicy(kind v1alpha1.Kind, name, spec string) {
	c.t.Helper()
	c.Apply(Manifest(kind, name, spec))
}

// Example returns the path of a shipped example, given its name without ".yaml".
func Example(name string) string { return filepath.Join(Root(), "deploy", "examples", name+".yaml") }

// ApplyExamples applies shipped examples, named as for Example.
func (c *Cluster) ApplyExamples(names ...string) {
	c.t.Helper()
	args := []string{"apply"}
	for _, name := range names {
		args = append(args, "--filename="+Example(name))
	}
	c.Kubectl(args...)
}

// Policies returns the resource of a cluster-scoped kind of policy.
func (c *Cluster) Policies(kind v1alpha1.Kind) Resource { return c.Resource(kind.Resource(), "") }

// anyPolicy has the fields that every kind of policy shares.
type anyPolicy struct {
	metav1.ObjectMeta `json:"metadata"`

	Status v1alpha1.Status `json:"status"`
}

// AwaitPolicy is like Await, but also waits until the policy's status is about its present generation.
func AwaitPolicy[Policy any](r Resource, name string, check func(*assert.CollectT, *Policy)) (live *Policy) {
	r.t.Helper()
	Await(r, name, func(t *assert.CollectT, object *unstructured.Unstructured) {
		require.Equal(t, object.GetGeneration(), convert[anyPolicy](t, object).Status.ObservedGeneration)
		live = convert[Policy](t, object)
		check(t, live)
	})
	return live
}

// AwaitCondition waits until a condition of a policy, written as "True Reason: message", contains each of the given texts.
func (r Resource) AwaitCondition(name, conditionType string, texts ...string) {
	r.t.Helper()
	AwaitPolicy(r, name, func(t *assert.CollectT, policy *anyPolicy) {
		condition := meta.FindStatusCondition(policy.Status.Conditions, conditionType)
		require.NotNil(t, condition)
		for _, text := range texts {
			assert.Contains(t, fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message), text)
		}
	})
}

// CatchUp returns once a leading planner has decided on every node and has nothing queued. A test can then assert that
// something did not happen, without guessing how long it would have taken. It leaves behind a rule that selects no node.
func (c *Cluster) CatchUp(planner *Service) {
	c.t.Helper()
	rules, name := c.Policies(v1alpha1.KindLabelRule), fmt.Sprint("catch-up-", time.Now().UnixNano())
	rules.Create("%s", Manifest(v1alpha1.KindLabelRule, name, `dryRun: true, nodeSelector: {matchLabels: {selects: none}}, labels: [{key: k, value: v}]`))
	rules.AwaitCondition(name, v1alpha1.ConditionReady, "True DryRun")
	c.AwaitMetric(planner, "nodemuster_queued_actions 0")
}

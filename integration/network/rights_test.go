package network

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/kube"
)

func TestAMissingRightBlocksOnlyNetworks(t *testing.T) {
	for _, resource := range []string{networks.GroupResource().String(), kube.Attachments.GroupResource().String(), "namespaces"} {
		t.Run(resource, func(t *testing.T) {
			r := newRig(t)
			was := r.placeElsewhere()
			var grantAgain func()
			// The planner is ready when this returns.
			r.withPlannerDown(func() { grantAgain = r.forbidPlanner(resource) })

			r.Apply("{apiVersion: nodemuster.io/v1alpha1, kind: LabelRule, metadata: {name: " + r.name + "}, spec: {labels: [{key: example.com/a, value: b}], dryRun: true}}")
			r.Kubectl("wait", "--for=condition=Ready", "--timeout=2m", "labelrule/"+r.name)
			require.NoError(t, r.Dynamic.Resource(v1alpha1.KindLabelRule.Resource()).Delete(t.Context(), r.name, metav1.DeleteOptions{}))
			if resource != networks.GroupResource().String() {
				assert.Contains(t, message(r.await(install, degraded("ReadFailed"))), resource+" is forbidden")
			}
			assert.Equal(t, was, r.attachment(r.name))

			grantAgain()
			r.catchUp()
			r.await(install, ready)
			assert.Equal(t, was, r.attachment(r.name))
		})
	}
}

// forbidPlanner takes one resource out of the planner's role, and returns a function that puts it back.
func (r *rig) forbidPlanner(resource string) (grantAgain func()) {
	r.t.Helper()
	roles := r.Client.RbacV1().ClusterRoles()
	whole, err := roles.Get(r.t.Context(), "nodemuster-planner", metav1.GetOptions{})
	require.NoError(r.t, err)
	whole.ResourceVersion = ""
	reduced := whole.DeepCopy()
	for i, rule := range reduced.Rules {
		reduced.Rules[i].Resources = slices.DeleteFunc(rule.Resources, func(name string) bool { return name == schema.ParseGroupResource(resource).Resource })
	}
	reduced.Rules = slices.DeleteFunc(reduced.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) == 0 })
	save := func(role *rbacv1.ClusterRole) {
		_, err := roles.Update(r.t.Context(), role, metav1.UpdateOptions{})
		require.NoError(r.t, err)
	}
	save(reduced)
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		_, err := r.Cluster.Cluster.Kubectl(r.t.Context(), "get", resource, "--all-namespaces", "--as=system:serviceaccount:"+install+":nodemuster-planner")
		assert.ErrorContains(t, err, "forbidden")
	})
	return func() { save(whole) }
}

package network

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

func TestAMissingRightBlocksOnlyNetworks(t *testing.T) {
	for _, resource := range []string{networks.GroupResource().String(), kube.Attachments.GroupResource().String(), "namespaces"} {
		t.Run(resource, func(t *testing.T) {
			f := newFixture(t)
			was := f.placeElsewhere()
			var grantAgain func()
			// The planner is ready when this returns.
			f.withPlannerDown(func() { grantAgain = f.ForbidPlanner(resource) })

			f.ApplyPolicy(v1alpha1.KindLabelRule, f.name, "labels: [{key: example.com/a, value: b}], dryRun: true")
			f.Kubectl("wait", "--for=condition=Ready", "--timeout=2m", "labelrule/"+f.name)
			f.Policies(v1alpha1.KindLabelRule).Delete(f.name)
			if resource != networks.GroupResource().String() {
				assert.Contains(t, message(f.await(install, degraded("ReadFailed"))), resource+" is forbidden")
			}
			assert.Equal(t, was, f.attachment(f.name))

			grantAgain()
			f.catchUp()
			f.await(install, ready)
			assert.Equal(t, was, f.attachment(f.name))
		})
	}
}

package chart

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
)

func TestInstalled(t *testing.T) {
	c := testenv.Start(t)
	c.Install("--set-json", `viewers=[{"kind": "User", "name": "viewer"}]`, "--set-json", `auditors=[{"kind": "User", "name": "auditor"}]`,
		"--set-json", `cleanupKinds=[{"apiGroup": "example.com", "resource": "backends"}]`)
	for name, test := range map[string]func(*testing.T, *testenv.Cluster){
		"rights": testRights, "authority": testAuthority, "annotations": testAnnotations, "port forwarding": testPortForwarding,
		"refusals": testRefusals, "insecure": testInsecureOffLoopback, "metrics": testMetricsAreGuarded, "muster": testMusterAsAViewer,
		"auditors": testOnlyAnAuditorReadsObjectsThroughAPlan, "leases": testATenantCannotPoseAsAnInstall,
	} {
		t.Run(name, func(t *testing.T) { test(t, c.For(t)) })
	}
}

func testRights(t *testing.T, c *testenv.Cluster) {
	// Each is an account, a verb, a resource and perhaps a name.
	for question, want := range map[string]bool{
		"probe get nodes": false,
		"probe create inventories.rpc.nodemuster.io": true,
		"probe list nodes.rpc.nodemuster.io":         false,

		"planner watch nodes":                         true,
		"planner patch nodes":                         false,
		"planner watch backends.example.com":          true,
		"planner delete backends.example.com":         false,
		"planner list secrets":                        false,
		"planner get secrets nodemuster-executor-ca":  false,
		"planner create secrets":                      false,
		"planner create secrets another":              false,
		"planner create actions.rpc.nodemuster.io":    true,
		"executor create actions.rpc.nodemuster.io":   false,
		"executor patch nodes":                        true,
		"executor delete nodes":                       false,
		"executor patch labelrules.nodemuster.io":     false,
		"executor delete backends.example.com":        true,
		"executor delete persistentvolumes":           false,
		"executor get secrets nodemuster-planner-ca":  false,
		"viewer list nodes.rpc.nodemuster.io":         true,
		"viewer create actions.rpc.nodemuster.io":     false,
		"viewer create inventories.rpc.nodemuster.io": false,

		"planner get customresourcedefinitions.apiextensions.k8s.io labelrules.nodemuster.io": true,
		"planner get customresourcedefinitions.apiextensions.k8s.io backends.example.com":     false,
	} {
		words := append(strings.Fields(question), "")
		resource, group, _ := strings.Cut(words[2], ".")
		review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:nodemuster:nodemuster-" + words[0],
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: testenv.Namespace, Verb: words[1], Group: group, Resource: resource, Name: words[3],
				},
			},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, review.Status.Allowed, question)
	}
}

func testAuthority(t *testing.T, c *testenv.Cluster) {
	stored := func() string {
		return c.Kubectl("get", "-n", testenv.Namespace, "secret/nodemuster-planner-ca", "configmap/nodemuster-planner-ca", "-o", "jsonpath={..data}")
	}
	before := stored()
	require.Contains(t, before, "BEGIN CERTIFICATE")
	c.Helm("--reuse-values", "--set", "logLevel=debug")
	assert.Equal(t, before, stored(), "an upgrade keeps the authority")

	// Replicas that start together agree on one authority, even if they must make its Secret and ConfigMap too.
	service := rpc.Service{Name: "racing"}
	c.Kubectl("create", "serviceaccount", service.Name)
	var replicas sync.WaitGroup
	signers := make([]string, 4)
	for i := range signers {
		replicas.Go(func() {
			certificate, err := trust.Issuer{Client: c.Dynamic, Namespace: "default", Service: service}.Issue(t.Context())
			if assert.NoError(t, err) {
				signers[i] = string(certificate.Leaf.AuthorityKeyId)
			}
		})
	}
	replicas.Wait()
	assert.NotEmpty(t, signers[0])
	assert.Equal(t, []string{signers[0], signers[0], signers[0]}, signers[1:])
}

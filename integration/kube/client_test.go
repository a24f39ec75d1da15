package kube

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
)

const namespace, nics = metav1.NamespaceDefault, "example.com/nics"

func TestClient(t *testing.T) {
	client, err := kube.NewClient(testenv.Start(t).Config)
	require.NoError(t, err)
	for sentence, test := range map[string]func(*testing.T, *kube.Client){
		"each built-in kind can be written and read":     testKinds,
		"reviews are answered":                           testReviews,
		"options reach a list and a watch in any group":  testOptions,
		"a group's resources are listed":                 testServedResources,
		"a resource and a label land in one patch":       testResources,
		"a taint changes alone":                          testTaints,
		"a patch for another version or node is refused": testPreconditions,
		"a device plugin's resource is recognised":       testPluginResources,
	} {
		t.Run(sentence, func(t *testing.T) { test(t, client) })
	}
}

// roundTrip creates an object and reads it back.
func roundTrip[P metav1.Object](t *testing.T, client interface {
	Create(context.Context, P, metav1.CreateOptions) (P, error)
	Get(context.Context, string, metav1.GetOptions) (P, error)
}, name string, object P,
) P {
	t.Helper()
	object.SetName(name)
	_, err := client.Create(t.Context(), object, metav1.CreateOptions{})
	require.NoError(t, err)
	stored, err := client.Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return stored
}

func testKinds(t *testing.T, client *kube.Client) {
	secret := roundTrip(t, client.Secrets(namespace), "a", &corev1.Secret{Data: map[string][]byte{"k": {0xff}}})
	assert.Equal(t, []byte{0xff}, secret.Data["k"])
	configMap := roundTrip(t, client.ConfigMaps(namespace), "a", &corev1.ConfigMap{Data: map[string]string{"k": "v"}})
	assert.Equal(t, "v", configMap.Data["k"])
	event := roundTrip(t, client.Events(namespace), "a", &corev1.Event{Reason: "Why"})
	assert.Equal(t, "Why", event.Reason)
	claim := roundTrip(t, client.PersistentVolumeClaims(namespace), "a", &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}})
	assert.Equal(t, corev1.ClaimPending, claim.Status.Phase)

	_, err := client.Pods(namespace).Get(t.Context(), "absent", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err))
	assert.EqualError(t, err, `pods "absent" not found`)
}

func testReviews(t *testing.T, client *kube.Client) {
	token, err := client.TokenReviews().Create(t.Context(), &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: "made-up"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.False(t, token.Status.Authenticated)
	assert.Contains(t, token.Status.Error, "invalid bearer token")

	for group, allowed := range map[string]bool{"system:masters": true, "others": false} {
		access, err := client.SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "someone", Groups: []string{group}, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes"},
		}}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, allowed, access.Status.Allowed, group)
	}
}

func testOptions(t *testing.T, client *kube.Client) {
	everywhere, options := client.Leases(metav1.NamespaceAll), metav1.ListOptions{FieldSelector: "metadata.name=wanted"}
	roundTrip(t, client.Leases(namespace), "earlier", &coordinationv1.Lease{})
	leases, err := everywhere.List(t.Context(), options)
	require.NoError(t, err)
	require.Empty(t, leases.Items)

	options.ResourceVersion = leases.ResourceVersion
	watcher, err := everywhere.Watch(t.Context(), options)
	require.NoError(t, err)
	defer watcher.Stop()
	roundTrip(t, client.Leases(namespace), "other", &coordinationv1.Lease{})
	wanted := roundTrip(t, client.Leases(namespace), "wanted", &coordinationv1.Lease{})
	assert.Equal(t, watch.Event{Type: watch.Added, Object: wanted}, <-watcher.ResultChan())
}

func testServedResources(t *testing.T, client *kube.Client) {
	for version, want := range map[schema.GroupVersion]string{corev1.SchemeGroupVersion: "nodes", v1alpha1.GroupVersion: "labelrules"} {
		testenv.Eventually(t, func(c *assert.CollectT) {
			served, err := client.ServedResources(t.Context(), version)
			require.NoError(c, err)
			var names []string
			for _, resource := range served {
				names = append(names, resource.Name)
			}
			assert.Contains(c, names, want)
		})
	}
	_, err := client.ServedResources(t.Context(), schema.GroupVersion{Group: "example.com", Version: "v1"})
	assert.True(t, apierrors.IsNotFound(err), err)
}

func patchOf(node *corev1.Node, changes ...*pb.Change) kube.NodePatch {
	return kube.NodePatch{Name: node.Name, UID: string(node.UID), ResourceVersion: node.ResourceVersion, Taints: node.Spec.Taints, Changes: changes, FieldManager: "test"}
}

func testResources(t *testing.T, client *kube.Client) {
	allocatable := func() map[string]string { // The typed client leaves it out.
		whole, err := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).Get(t.Context(), "resources", metav1.GetOptions{})
		require.NoError(t, err)
		values, _, err := unstructured.NestedStringMap(whole.Object, "status", "allocatable")
		require.NoError(t, err)
		return values
	}
	before := roundTrip(t, client.Nodes(), "resources", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"theirs": "1"}}})
	node, err := client.PatchNode(t.Context(), patchOf(before,
		&pb.Change{Field: pb.Field_FIELD_RESOURCE, Key: nics, To: new("1000")}, &pb.Change{Field: pb.Field_FIELD_LABEL, Key: "ours", To: new("2")}))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"theirs": "1", "ours": "2"}, node.Labels)
	assert.Equal(t, map[string]string{nics: "1000"}, kube.PruneNode(node).GetResources(), "the API server writes it as 1k")
	assert.Equal(t, map[string]string{nics: "1k"}, allocatable())
	assert.True(t, kube.IsOlder(before.ResourceVersion, node.ResourceVersion))

	node, err = client.PatchNode(t.Context(), patchOf(node, &pb.Change{Field: pb.Field_FIELD_RESOURCE, Key: nics}, &pb.Change{Field: pb.Field_FIELD_LABEL, Key: "ours"}))
	require.NoError(t, err)
	assert.Equal(t, before.Labels, node.Labels)
	assert.Empty(t, node.Status.Capacity)
	assert.Empty(t, allocatable())
}

func testTaints(t *testing.T, client *kube.Client) {
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	node, err := client.PatchNode(t.Context(), patchOf(roundTrip(t, client.Nodes(), "taints", &corev1.Node{}),
		&pb.Change{Field: pb.Field_FIELD_TAINT, Key: "gate:NoExecute", To: new("closed")}, &pb.Change{Field: pb.Field_FIELD_TAINT, Key: "gate:NoSchedule", To: new("")}))
	require.NoError(t, err)
	require.Len(t, node.Spec.Taints, 3)
	added := node.Spec.Taints[1].TimeAdded
	require.NotNil(t, added, "a toleration's seconds count from this time")

	node, err = client.PatchNode(t.Context(), patchOf(node, &pb.Change{Field: pb.Field_FIELD_TAINT, Key: "gate:NoSchedule"}))
	require.NoError(t, err)
	assert.Equal(t, []corev1.Taint{notReady, {Key: "gate", Value: "closed", Effect: corev1.TaintEffectNoExecute, TimeAdded: added}}, node.Spec.Taints)

	node, err = client.PatchNode(t.Context(), patchOf(node,
		&pb.Change{Field: pb.Field_FIELD_TAINT, Key: "gate:NoExecute"}, &pb.Change{Field: pb.Field_FIELD_TAINT, Key: notReady.Key + ":NoSchedule"}))
	require.NoError(t, err)
	assert.Empty(t, node.Spec.Taints)
}

func testPreconditions(t *testing.T, client *kube.Client) {
	label := &pb.Change{Field: pb.Field_FIELD_LABEL, Key: "k", To: new("v")}
	before := roundTrip(t, client.Nodes(), "preconditions", &corev1.Node{})
	node, err := client.PatchNode(t.Context(), patchOf(before, label))
	require.NoError(t, err)

	for _, change := range []*pb.Change{{Field: pb.Field_FIELD_TAINT, Key: "gate:NoSchedule", To: new("")}, {Field: pb.Field_FIELD_RESOURCE, Key: nics, To: new("1")}} {
		_, err = client.PatchNode(t.Context(), patchOf(before, change))
		assert.True(t, apierrors.IsConflict(err), err)

		other := patchOf(node, change)
		other.UID = "another"
		_, err = client.PatchNode(t.Context(), other)
		require.ErrorContains(t, err, "metadata.uid")
	}
	unchanged, err := client.Nodes().Get(t.Context(), node.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, node, unchanged)
}

func testPluginResources(t *testing.T, client *kube.Client) {
	const capacity = `"capacity": {"` + nics + `": "8"}`
	for manager, c := range map[string]struct {
		status string
		want   []string
	}{
		"kubelet":  {capacity, []string{nics}},
		"renamed":  {capacity + `, "nodeInfo": {"kubeletVersion": "v1.34.3"}`, []string{nics}},
		"operator": {capacity, nil},
	} {
		// The API server tracks no managers on an object that was created with no fields.
		roundTrip(t, client.Nodes(), manager, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "test://" + manager}})
		node, err := client.Nodes().Patch(t.Context(), manager, types.MergePatchType, []byte(`{"status": {`+c.status+`}}`), metav1.PatchOptions{FieldManager: manager}, "status")
		require.NoError(t, err)
		assert.Equal(t, c.want, kube.PruneNode(node).GetPluginResources(), manager)
	}
}

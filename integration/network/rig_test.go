package network

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/kube"
)

const (
	install   = testenv.Namespace
	multusCRD = "testdata/multus-crd.yaml"
	// sriov is the least that a spec needs.
	sriov = "resourceName: example.com/vfs, sriov: {}"
)

var networks = v1alpha1.KindDeviceNetwork.Resource()

// The tests share one cluster, and a planner and executor that run under the chart's rights.
var (
	shared            *testenv.Cluster
	planner, executor *testenv.Service
)

func TestMain(m *testing.M) {
	ctx := context.Background()
	var err error
	if shared, err = testenv.Start(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := 1
	if err = startServices(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else if code = m.Run(); code != 0 {
		fmt.Fprintf(os.Stderr, "the planner's log ends:\n%s", planner.Tail(40))
	}
	_ = shared.Stop()
	os.Exit(code)
}

func startServices(ctx context.Context) (err error) {
	if err = shared.Install(ctx); err != nil {
		return err
	}
	if executor, err = shared.StartExecutor(ctx); err != nil {
		return err
	}
	planner, err = shared.StartPlanner(ctx, "--executor="+executor.Address)
	return err
}

// rig is one test's use of the shared cluster. The test has a namespace, and names its objects after it.
type rig struct {
	*clustertest.Cluster

	t    testing.TB
	name string
}

var rigs int

func newRig(tb testing.TB) *rig {
	tb.Helper()
	rigs++
	r := &rig{Cluster: clustertest.Use(tb, shared), t: tb, name: fmt.Sprint("test-", rigs)}
	r.createNamespace(r.name)
	if _, err := r.Dynamic.Resource(kube.Attachments).List(tb.Context(), metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
		r.InstallCRDs(multusCRD)
	}
	tb.Cleanup(func() {
		for _, namespace := range []string{r.name, install} {
			assert.NoError(tb, r.in(networks, namespace).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		}
	})
	return r
}

func (r *rig) createNamespace(name string) {
	r.t.Helper()
	_, err := r.Client.CoreV1().Namespaces().Create(r.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	require.NoError(r.t, err)
}

func (r *rig) in(kind schema.GroupVersionResource, namespace string) dynamic.ResourceInterface {
	return r.Dynamic.Resource(kind).Namespace(namespace)
}

func (r *rig) parse(text string) *unstructured.Unstructured {
	r.t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(r.t, yaml.Unmarshal([]byte(text), object))
	return object
}

func (r *rig) tryNetwork(namespace, name, spec string, dryRun ...string) error {
	object := r.parse(fmt.Sprintf("{apiVersion: nodemuster.io/v1alpha1, kind: DeviceNetwork, metadata: {name: %s}, spec: {%s}}", name, spec))
	_, err := r.in(networks, namespace).Apply(r.t.Context(), name, object, metav1.ApplyOptions{FieldManager: "test", DryRun: dryRun})
	return err
}

// network creates or edits the test's network in a namespace.
func (r *rig) network(namespace string, spec ...string) {
	r.t.Helper()
	require.NoError(r.t, r.tryNetwork(namespace, r.name, strings.Join(spec, ", ")))
}

// handMake creates an attachment with the test's name and this other metadata.
func (r *rig) handMake(namespace, metadata string) *unstructured.Unstructured {
	r.t.Helper()
	object, err := r.in(kube.Attachments, namespace).Create(r.t.Context(), r.parse(fmt.Sprintf(
		`{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: %s, %s}, spec: {config: "{}"}}`, r.name, metadata)), metav1.CreateOptions{})
	require.NoError(r.t, err)
	return object
}

// placeElsewhere makes a network in the install's namespace, and returns its attachment in the test's.
func (r *rig) placeElsewhere() *unstructured.Unstructured {
	r.t.Helper()
	r.network(install, sriov, "networkNamespace: "+r.name)
	r.await(install, ready)
	return r.attachment(r.name)
}

// restore creates an attachment from a backup of it, which gives it a new UID.
func (r *rig) restore(backup *unstructured.Unstructured) *unstructured.Unstructured {
	r.t.Helper()
	backup.SetUID("")
	backup.SetResourceVersion("")
	restored, err := r.in(kube.Attachments, backup.GetNamespace()).Create(r.t.Context(), backup, metav1.CreateOptions{})
	require.NoError(r.t, err)
	return restored
}

func (r *rig) patch(kind schema.GroupVersionResource, namespace, patch string) {
	r.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(r.t, err)
	_, err = r.in(kind, namespace).Patch(r.t.Context(), r.name, types.MergePatchType, body, metav1.PatchOptions{})
	require.NoError(r.t, err)
}

func (r *rig) delete(kind schema.GroupVersionResource, namespace string) {
	r.t.Helper()
	require.NoError(r.t, r.in(kind, namespace).Delete(r.t.Context(), r.name, metav1.DeleteOptions{}))
}

// attachment returns the test's attachment in a namespace, or nil if there is none.
func (r *rig) attachment(namespace string) *unstructured.Unstructured {
	r.t.Helper()
	object, err := r.in(kube.Attachments, namespace).Get(r.t.Context(), r.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(r.t, err)
	return object
}

func config(attachment *unstructured.Unstructured) string {
	if attachment == nil {
		return ""
	}
	return kube.AttachmentToProto(attachment).GetConfig()
}

func (r *rig) awaitNoAttachment(namespace string) {
	r.t.Helper()
	clustertest.Eventually(r.t, func(t *assert.CollectT) { assert.Nil(t, r.attachment(namespace)) })
}

// await waits until the network's status is current and reads as wanted, as in "Ready=False/Conflict Degraded=True/Conflict".
func (r *rig) await(namespace, want string) *v1alpha1.DeviceNetwork {
	r.t.Helper()
	return clustertest.AwaitPolicy(r.t, r.in(networks, namespace), r.name, func(t *assert.CollectT, network *v1alpha1.DeviceNetwork) {
		var got []string
		for _, condition := range network.Status.Conditions {
			got = append(got, fmt.Sprintf("%s=%s/%s", condition.Type, condition.Status, condition.Reason))
		}
		assert.Equal(t, want, strings.Join(got, " "))
	})
}

const ready = "Ready=True/Ready Degraded=False/Ready"

func waiting(reason string) string  { return "Ready=False/" + reason + " Degraded=False/" + reason }
func degraded(reason string) string { return "Ready=False/" + reason + " Degraded=True/" + reason }

func message(network *v1alpha1.DeviceNetwork) string {
	return meta.FindStatusCondition(network.Status.Conditions, v1alpha1.ConditionReady).Message
}

// catchUp returns once the planner has seen all that came before. It makes one attachment and one status.
func (r *rig) catchUp() {
	r.t.Helper()
	rigs++
	marker := rig{Cluster: r.Cluster, t: r.t, name: fmt.Sprint("marker-", rigs)}
	marker.network(r.name, sriov)
	marker.await(r.name, ready)
}

// writesDuring counts the writes to attachments and to networks' statuses that change makes or causes.
func (r *rig) writesDuring(change func()) (attachments, statuses int) {
	r.t.Helper()
	r.catchUp()
	before := r.Requests()
	change()
	r.catchUp()
	made := r.Requests().Since(before)
	return made.Writes(kube.Attachments.Resource) - 1, made.Writes("devicenetworks/status") - 1
}

func (r *rig) withPlannerDown(change func()) {
	r.t.Helper()
	require.NoError(r.t, planner.Stop())
	change()
	require.NoError(r.t, planner.Restart(r.t.Context()))
}

package network

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
)

const (
	install = testenv.Namespace
	// sriov is the smallest valid spec.
	sriov = "resourceName: example.com/vfs, sriov: {}"
)

var networks = v1alpha1.KindDeviceNetwork.Resource()

// The tests share one cluster, and a planner and executor that run under the chart's rights.
var (
	shared            *testenv.Cluster
	planner, executor *testenv.Service
)

func TestMain(m *testing.M) {
	testenv.Main(m, func(t testenv.T) {
		shared = testenv.Start(t)
		shared.Install()
		planner, executor = shared.StartServices()
	})
}

// fixture is one test's use of the shared cluster. The test has a namespace, and names its objects after it.
type fixture struct {
	*testenv.Cluster

	t    testing.TB
	name string
}

var fixtures int

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	fixtures++
	f := &fixture{Cluster: shared.For(tb), t: tb, name: fmt.Sprint("test-", fixtures)}
	f.CreateNamespace(f.name)
	if _, err := f.Dynamic.Resource(kube.Attachments).List(tb.Context(), metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
		f.InstallCRDs(testenv.MultusCRD)
	}
	f.Resource(networks, f.name).DeleteAllOnCleanup()
	f.Resource(networks, install).DeleteAllOnCleanup()
	return f
}

func (f *fixture) tryNetwork(namespace, name, spec string, dryRun ...string) error {
	object := testenv.Parse(f.t, "%s", testenv.Manifest(v1alpha1.KindDeviceNetwork, name, spec))
	_, err := f.Resource(networks, namespace).Client.Apply(f.t.Context(), name, object, metav1.ApplyOptions{FieldManager: "test", DryRun: dryRun})
	return err
}

// network creates or edits the test's network in a namespace.
func (f *fixture) network(namespace string, spec ...string) {
	f.t.Helper()
	require.NoError(f.t, f.tryNetwork(namespace, f.name, strings.Join(spec, ", ")))
}

// createAttachment creates an attachment as a user would, with the test's name and this other metadata.
func (f *fixture) createAttachment(namespace, metadata string) *unstructured.Unstructured {
	f.t.Helper()
	return f.Resource(kube.Attachments, namespace).Create(
		`{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: %s, %s}, spec: {config: "{}"}}`, f.name, metadata)
}

// placeElsewhere makes a network in the install's namespace, and returns its attachment in the test's.
func (f *fixture) placeElsewhere() *unstructured.Unstructured {
	f.t.Helper()
	f.network(install, sriov, "networkNamespace: "+f.name)
	f.await(install, ready)
	return f.attachment(f.name)
}

// attachment returns the test's attachment in a namespace, or nil if there is none.
func (f *fixture) attachment(namespace string) *unstructured.Unstructured {
	f.t.Helper()
	return f.Resource(kube.Attachments, namespace).Lookup(f.name)
}

func config(attachment *unstructured.Unstructured) string {
	if attachment == nil {
		return ""
	}
	return kube.AttachmentToProto(attachment).GetConfig()
}

func (f *fixture) awaitNoAttachment(namespace string) {
	f.t.Helper()
	f.Resource(kube.Attachments, namespace).AwaitGone(f.name)
}

// await waits until the network's status is current and reads as wanted, as in "Ready=False/Conflict Degraded=True/Conflict".
func (f *fixture) await(namespace, want string) *v1alpha1.DeviceNetwork {
	f.t.Helper()
	return testenv.AwaitPolicy(f.Resource(networks, namespace), f.name, func(t *assert.CollectT, network *v1alpha1.DeviceNetwork) {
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

// catchUp returns once the planner has seen every earlier change. It causes one write to an attachment and one to a status.
func (f *fixture) catchUp() {
	f.t.Helper()
	fixtures++
	marker := fixture{Cluster: f.Cluster, t: f.t, name: fmt.Sprint("marker-", fixtures)}
	marker.network(f.name, sriov)
	marker.await(f.name, ready)
}

// writesDuring counts the writes to attachments and to networks' statuses that change makes or causes.
func (f *fixture) writesDuring(change func()) (attachments, statuses int) {
	f.t.Helper()
	f.catchUp()
	before := f.Requests()
	change()
	f.catchUp()
	made := f.Requests().Since(before)
	return made.Writes(kube.Attachments.Resource) - 1, made.Writes("devicenetworks/status") - 1
}

func (f *fixture) withPlannerDown(change func()) {
	f.t.Helper()
	require.NoError(f.t, planner.Stop())
	change()
	require.NoError(f.t, planner.Restart(f.t.Context()))
}

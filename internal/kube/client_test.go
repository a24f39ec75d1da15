package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// These tests check what the client sends. Those in integration/kube check what a real API server makes of it.

type sent struct{ uri, contentType, accept, body string }

// recordingClient returns a client of a server that answers everything with an empty Node, and the requests that it got.
func recordingClient(t *testing.T) (*Client, chan sent) {
	requests := make(chan sent, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		requests <- sent{r.RequestURI, r.Header.Get("Content-Type"), r.Header.Get("Accept"), string(body)}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Node"}`)
	}))
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return client, requests
}

func TestBuiltInKindsAreAskedForAsProtobuf(t *testing.T) {
	client, requests := recordingClient(t)
	_, err := client.Nodes().Get(t.Context(), "a", metav1.GetOptions{ResourceVersion: "7"})
	require.NoError(t, err)
	assert.Equal(t, sent{uri: "/api/v1/nodes/a?resourceVersion=7", accept: "application/vnd.kubernetes.protobuf, */*"}, <-requests)
}

func TestWhatANodePatchSends(t *testing.T) {
	gate := []corev1.Taint{{Key: "gate", Effect: corev1.TaintEffectNoSchedule}}
	for sentence, c := range map[string]struct {
		patch     NodePatch
		uri, body string
	}{
		"a label leaves the taints out": {
			NodePatch{Taints: gate, Changes: []*pb.Change{{Field: pb.Field_FIELD_LABEL, Key: "k", To: new("")}}},
			"/api/v1/nodes/a?fieldValidation=Ignore", `{"metadata": {"labels": {"k": ""}}}`,
		},
		"removing the last taint sends an empty list": {
			NodePatch{UID: "u", ResourceVersion: "7", Taints: gate, Changes: []*pb.Change{{Field: pb.Field_FIELD_TAINT, Key: "gate:NoSchedule"}}},
			"/api/v1/nodes/a?fieldValidation=Ignore", `{"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": {"taints": []}}`,
		},
		"a resource goes to the status, with the time limit": {
			NodePatch{FieldManager: "m", Timeout: PatchTimeout, Changes: []*pb.Change{{Field: pb.Field_FIELD_RESOURCE, Key: "a.com/b"}}},
			"/api/v1/nodes/a/status?fieldManager=m&fieldValidation=Ignore&timeout=10s",
			`{"metadata": {}, "status": {"capacity": {"a.com/b": null}, "allocatable": {"a.com/b": null}}}`,
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			client, requests := recordingClient(t)
			c.patch.Name = "a"
			_, err := client.PatchNode(t.Context(), c.patch)
			require.NoError(t, err)
			request := <-requests
			assert.Equal(t, c.uri, request.uri)
			assert.Equal(t, "application/strategic-merge-patch+json", request.contentType)
			assert.JSONEq(t, c.body, request.body)
			assert.Equal(t, "gate", gate[0].Key, "the caller's taints must not be changed")
		})
	}
}

func TestAPatchThatCannotWorkIsNotSent(t *testing.T) {
	client, requests := recordingClient(t)
	_, err := client.PatchNode(t.Context(), NodePatch{Name: "a", Changes: []*pb.Change{{Field: pb.Field_FIELD_TAINT}, {Field: pb.Field_FIELD_RESOURCE}}})
	require.ErrorIs(t, err, ErrTaintsAndStatus)
	_, err = client.PatchNode(t.Context(), NodePatch{Name: "a", Changes: []*pb.Change{{Field: pb.Field_FIELD_BOOT_ID}}})
	require.EqualError(t, err, "a patch cannot change FIELD_BOOT_ID")
	assert.Empty(t, requests)
}

func TestLoadingAKubeconfig(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("POD_NAMESPACE", "")
	_, err := Config("")
	require.EqualError(t, err, "no kubeconfig was found: pass --kubeconfig, or set $KUBECONFIG")
	_, err = Config(path)
	require.ErrorContains(t, err, "loading the kubeconfig: stat "+path)
	assert.Equal(t, "default", Kubeconfig{Path: ""}.Namespace())

	require.NoError(t, os.WriteFile(path, []byte(`current-context: c
contexts: [{name: c, context: {cluster: c, namespace: team}}]
clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]`), 0o600))
	config, err := Config("")
	require.NoError(t, err)
	assert.Equal(t, "https://cluster.invalid", config.Host)
	assert.Negative(t, config.QPS, "the client must not limit its own rate")
	assert.Equal(t, "team", Kubeconfig{Path: ""}.Namespace())
}

func TestVersionsAreComparedAsNumbers(t *testing.T) {
	assert.True(t, IsOlder("9", "10"))
	for _, pair := range [][2]string{{"10", "9"}, {"9", "9"}, {"", "9"}, {"9", ""}, {"a", "b"}} {
		assert.False(t, IsOlder(pair[0], pair[1]), pair)
	}
}

package executor

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// startingNode has a key of every sort that is reserved, and one of every sort that is not.
func startingNode() *corev1.Node {
	node := &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", UID: "u", ResourceVersion: "2",
			Labels:      map[string]string{"kubernetes.io/os": "linux", "example.com/old": "0"},
			Annotations: map[string]string{"override.nodemuster.io/gate": "{}", "example.com/old": "0"},
		},
	}
	node.Spec.Taints = []corev1.Taint{
		{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule},
		{Key: "example.com/old", Value: "0", Effect: corev1.TaintEffectNoSchedule},
		{Key: "example.com/old", Value: "0", Effect: corev1.TaintEffectNoExecute},
	}
	node.Status.Capacity = corev1.ResourceList{"cpu": resource.MustParse("8"), "example.com/old": resource.MustParse("0")}
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	return node
}

// fakeAPIServer holds one Node, and applies patches to it. It answers a request for any other kind of
// object with the same Node, so that the other kinds of action get past their first read.
type fakeAPIServer struct {
	mu   sync.Mutex
	node *corev1.Node
	// forbidden lists the requests to Nodes that the executor should never make.
	forbidden []string
}

func (s *fakeAPIServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.HasPrefix(request.URL.Path, "/api/v1/nodes") && request.Method != http.MethodGet {
		if refusal := s.write(request); refusal != nil {
			refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
			return respond(int(refusal.ErrStatus.Code), refusal.ErrStatus)
		}
	}
	return respond(http.StatusOK, s.node)
}

func respond(code int, object any) (*http.Response, error) {
	body, err := json.Marshal(object)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (s *fakeAPIServer) write(request *http.Request) *apierrors.StatusError {
	if request.Method != http.MethodPatch {
		s.forbidden = append(s.forbidden, request.Method+" "+request.URL.Path)
		return apierrors.NewBadRequest("not a patch")
	}
	next, err := s.patched(request.Body)
	switch {
	case err != nil:
		return apierrors.NewBadRequest(err.Error())
	case next.UID == "" || next.ResourceVersion == "":
		s.forbidden = append(s.forbidden, "a patch with no UID or no version")
	case next.UID != s.node.UID || next.ResourceVersion != s.node.ResourceVersion:
		return apierrors.NewConflict(corev1.Resource("nodes"), s.node.Name, errors.New("the object has been modified"))
	}
	// Both endpoints write metadata, but each ignores the other's part of the Node.
	if strings.HasSuffix(request.URL.Path, "/nodes/"+s.node.Name+"/status") {
		next.Spec = s.node.Spec
	} else {
		next.Status = s.node.Status
	}
	version, _ := strconv.Atoi(s.node.ResourceVersion)
	next.UID, next.ResourceVersion = s.node.UID, strconv.Itoa(version+1)
	s.node = next
	return nil
}

// patched returns the Node with a patch applied. Its UID and version are those that the patch named, if any.
func (s *fakeAPIServer) patched(body io.Reader) (*corev1.Node, error) {
	patch, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	base := s.node.DeepCopy()
	base.UID, base.ResourceVersion = "", ""
	text, err := json.Marshal(base)
	if err != nil {
		return nil, err
	}
	if text, err = strategicpatch.StrategicMergePatch(text, patch, corev1.Node{}); err != nil {
		return nil, err
	}
	next := &corev1.Node{}
	return next, json.Unmarshal(text, next)
}

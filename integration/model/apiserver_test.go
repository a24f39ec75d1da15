package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	apiPath     = regexp.MustCompile(`^/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?(?:/([^/]+))?(?:/([^/]+))?(/status)?$`)
	leaseCodec  = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("the object has been modified"))
)

// request is one call to the API server.
type request struct {
	*http.Request

	from           *replica
	resource, name string
	status         bool
	body           []byte
	// late is set on a write that is applied after its request has been answered.
	late bool
}

// RoundTrip is the API server, as one replica reaches it.
func (r *replica) RoundTrip(call *http.Request) (*http.Response, error) {
	path := apiPath.FindStringSubmatch(call.URL.Path)
	q := &request{Request: call, from: r, resource: path[1], name: path[2], status: path[3] != ""}
	if call.Body != nil {
		q.body = must(io.ReadAll(call.Body))
	}
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	response, err := r.world.serveWithFaults(q)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		response, err = answer(must(json.Marshal(status))), nil
		response.StatusCode = int(status.Code)
	}
	return response, err
}

func answer(body []byte) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(body))}
}

func (w *world) serve(q *request) (*http.Response, error) {
	live := w.objects[q.resource][q.name]
	switch {
	case q.URL.Path == "/api/v1/namespaces/kube-system":
		return answer(w.objects["namespaces"]["kube-system"].json), nil
	case q.resource == "":
		return answer([]byte(`{"groupVersion": "v1", "resources": [{"name": "persistentvolumes", "kind": "PersistentVolume"}]}`)), nil
	// The model has one install, so a listing or watch for other installs' Leases finds none.
	case q.resource == "leases" && (q.name != "" || q.Method == http.MethodPost):
		return w.serveLease(q)
	case q.resource == "events":
		return answer([]byte(`{"apiVersion": "v1", "kind": "Event"}`)), nil
	case w.lacksCRD(q.resource):
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: q.resource}, q.name)
	case q.URL.Query().Has("watch"):
		return w.watch(q), nil
	case q.name == "":
		return w.list(q.resource, strings.TrimPrefix(q.URL.Query().Get("fieldSelector"), "metadata.name=")), nil
	case live == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: q.resource}, q.name)
	case q.Method == http.MethodPatch:
		return w.patch(q, live)
	case q.Method == http.MethodDelete:
		return w.deleteIfUnchanged(q, live)
	default:
		return answer(live.json), nil
	}
}

func (w *world) list(resource, only string) *http.Response {
	var items [][]byte
	for _, name := range slices.Sorted(maps.Keys(w.objects[resource])) {
		if only == "" || name == only {
			items = append(items, w.objects[resource][name].json)
		}
	}
	kind := cmp.Or(map[string]string{"nodes": "NodeList", "pods": "PodList", "leases": "LeaseList"}[resource], "List")
	apiVersion := cmp.Or(map[string]string{"leases": "coordination.k8s.io/v1"}[resource], "v1")
	return answer(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"resourceVersion": "%d"}, "items": [%s]}`,
		apiVersion, kind, w.version(), bytes.Join(items, []byte(","))))
}

// watch streams each change after the version asked for, once the replica's lag allows.
func (w *world) watch(q *request) *http.Response {
	seen, _ := strconv.Atoi(q.URL.Query().Get("resourceVersion"))
	seen = cmp.Or(seen, w.version())
	reader, writer := io.Pipe()
	ctx, expiries := q.Context(), w.expiries
	context.AfterFunc(ctx, w.wakeWatches)
	go func() {
		defer writer.Close()
		w.mu.Lock()
		defer w.mu.Unlock()
		send := func(kind string, object []byte) {
			w.unlocked(func() { _, _ = fmt.Fprintf(writer, `{"type": %q, "object": %s}`, kind, object) })
		}
		for ctx.Err() == nil {
			switch {
			case expiries != w.expiries:
				send("ERROR", []byte(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`))
				return
			case seen == w.version() || q.from.lagsOn(q.resource):
				w.changed.Wait()
			default:
				next := w.changes[seen-1]
				if seen++; next.resource == q.resource {
					send(string(next.kind), next.object.json)
				} else if next.resource == crds && next.kind == watch.Deleted && next.object.GetName() == crdName(q.resource) {
					return
				}
			}
		}
	}()
	response := answer(nil)
	response.Body = reader
	return response
}

func (w *world) wakeWatches() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed.Broadcast()
}

// patch takes a strategic patch for a plain one, which is quicker, unless it has the one list that is merged by key.
func (w *world) patch(q *request, live *object) (*http.Response, error) {
	var next *object
	switch sort := types.PatchType(q.Header.Get("Content-Type")); {
	case sort == types.JSONPatchType:
		next = newObject(must(must(jsonpatch.DecodePatch(q.body)).Apply(live.json)))
	case sort == types.StrategicMergePatchType && bytes.Contains(q.body, []byte(`"conditions":`)):
		next = newObject(must(strategicpatch.StrategicMergePatch(live.json, q.body, corev1.Node{})))
	default:
		next = newObject(must(jsonpatch.MergePatch(live.json, q.body)))
	}
	if version := next.GetResourceVersion(); version != "" && version != live.GetResourceVersion() || next.GetUID() != live.GetUID() {
		return nil, errConflict
	}
	ignored := "status"
	if q.status {
		ignored = "spec"
	}
	if kept, found := live.Object[ignored]; found {
		next.Object[ignored] = kept
	}
	if reflect.DeepEqual(next.Object, live.Object) {
		return answer(live.json), nil
	}
	w.put(q.resource, next)
	w.judge(q, live, next)
	return answer(next.json), nil
}

func (w *world) deleteIfUnchanged(q *request, live *object) (*http.Response, error) {
	options := q.deleteOptions()
	if only := options.Preconditions; only != nil {
		if only.UID != nil && *only.UID != live.GetUID() || only.ResourceVersion != nil && *only.ResourceVersion != live.GetResourceVersion() {
			return nil, errConflict
		}
	}
	if len(options.DryRun) == 0 {
		w.judge(q, live, nil)
		w.delete(q.resource, q.name)
	}
	return answer(live.json), nil
}

// deleteOptions come as JSON from the dynamic client, and as protobuf from a typed one.
func (q *request) deleteOptions() *metav1.DeleteOptions {
	options := &metav1.DeleteOptions{}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(q.body, nil, options)
	return must(options, err)
}

// serveLease bypasses the store and JSON, since renewals are most of what a long history asks.
func (w *world) serveLease(q *request) (*http.Response, error) {
	if q.Method != http.MethodGet {
		next := &coordinationv1.Lease{}
		if _, _, err := leaseCodec.Decode(q.body, nil, next); err != nil {
			return nil, err
		}
		if w.lease != nil && next.ResourceVersion != w.lease.ResourceVersion {
			return nil, errConflict
		}
		w.judgeLease(q)
		if w.lease == nil || *w.lease.Spec.HolderIdentity != *next.Spec.HolderIdentity {
			w.beginTerm()
		}
		w.renewals++
		next.ResourceVersion, w.lease = strconv.Itoa(w.renewals), next
	}
	if w.lease == nil {
		return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), q.name)
	}
	response := answer(must(runtime.Encode(leaseCodec, w.lease)))
	response.Header.Set("Content-Type", runtime.ContentTypeProtobuf)
	return response, nil
}

package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// CRDs is the collection of CustomResourceDefinitions.
var CRDs = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Client has the few built-in kinds that the services use, over protobuf, and a dynamic client for
// the rest. client-go's clientset would link every API group, which adds 20 MB to the executor.
type Client struct {
	dynamic.Interface

	core, slimNodes, authentication, authorization, coordination rest.Interface
}

// NewClient returns a client for the given configuration. It does not contact the API server.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	errs := []error{corev1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)}
	group := func(path string, version schema.GroupVersion, serializers runtime.NegotiatedSerializer) rest.Interface {
		binary := dynamic.ConfigFor(config)
		binary.APIPath, binary.GroupVersion = path, &version
		binary.ContentType, binary.AcceptContentTypes = runtime.ContentTypeProtobuf, ""
		binary.NegotiatedSerializer = serializers
		client, err := rest.RESTClientFor(binary)
		errs = append(errs, err)
		return client
	}
	usual := serializer.NewCodecFactory(scheme).WithoutConversion()
	objects, err := dynamic.NewForConfig(config)
	return &Client{
		Interface:      objects,
		core:           group("/api", corev1.SchemeGroupVersion, usual),
		slimNodes:      group("/api", corev1.SchemeGroupVersion, withSlimNodes(usual)),
		authentication: group("/apis", authenticationv1.SchemeGroupVersion, usual),
		authorization:  group("/apis", authorizationv1.SchemeGroupVersion, usual),
		coordination:   group("/apis", coordinationv1.SchemeGroupVersion, usual),
	}, errors.Join(append(errs, err)...)
}

type object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

type list[T any] interface {
	*T
	runtime.Object
}

func newClient[T any, P object[T]](client rest.Interface, resource, namespace string) *gentype.Client[P] {
	return gentype.NewClient(resource, client, parameters{}, namespace, func() P { return new(T) })
}

func newListClient[T, L any, P object[T], PL list[L]](client rest.Interface, resource, namespace string) *gentype.ClientWithList[P, PL] {
	return gentype.NewClientWithList(resource, client, parameters{}, namespace, func() P { return new(T) }, func() PL { return new(L) })
}

// parameters turns options such as ListOptions into query parameters. They are the same in every API group, so no
// group's scheme is needed.
type parameters struct{ runtime.ParameterCodec }

func (parameters) EncodeParameters(options runtime.Object, _ schema.GroupVersion) (url.Values, error) {
	return metav1.ParameterCodec.EncodeParameters(options, metav1.SchemeGroupVersion)
}

// Nodes is the client for Nodes. Of a Node's status it returns only the capacity, the conditions and the nodeInfo, so
// what it returns must never be written back whole.
func (c *Client) Nodes() *gentype.ClientWithList[*corev1.Node, *corev1.NodeList] {
	return newListClient[corev1.Node, corev1.NodeList](c.slimNodes, "nodes", "")
}

// Pods is the client for Pods.
func (c *Client) Pods(namespace string) *gentype.ClientWithList[*corev1.Pod, *corev1.PodList] {
	return newListClient[corev1.Pod, corev1.PodList](c.core, "pods", namespace)
}

// PersistentVolumeClaims is the client for PersistentVolumeClaims.
func (c *Client) PersistentVolumeClaims(namespace string) *gentype.Client[*corev1.PersistentVolumeClaim] {
	return newClient[corev1.PersistentVolumeClaim](c.core, "persistentvolumeclaims", namespace)
}

// Events is the client for Events.
func (c *Client) Events(namespace string) *gentype.Client[*corev1.Event] {
	return newClient[corev1.Event](c.core, "events", namespace)
}

// Secrets is the client for Secrets.
func (c *Client) Secrets(namespace string) *gentype.Client[*corev1.Secret] {
	return newClient[corev1.Secret](c.core, "secrets", namespace)
}

// ConfigMaps is the client for ConfigMaps.
func (c *Client) ConfigMaps(namespace string) *gentype.Client[*corev1.ConfigMap] {
	return newClient[corev1.ConfigMap](c.core, "configmaps", namespace)
}

// LeaseName is the name of the planners' Lease, in the install's namespace.
const LeaseName = "nodemuster-planner"

// Leases is the client for Leases.
func (c *Client) Leases(namespace string) *gentype.ClientWithList[*coordinationv1.Lease, *coordinationv1.LeaseList] {
	return newListClient[coordinationv1.Lease, coordinationv1.LeaseList](c.coordination, "leases", namespace)
}

// ServedResources asks the API server which resources it serves in one version of one group.
func (c *Client) ServedResources(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	prefix := "/apis"
	if version.Group == "" {
		prefix = "/api"
	}
	text, err := c.core.Get().AbsPath(prefix, version.String()).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var served metav1.APIResourceList
	err = json.Unmarshal(text, &served)
	return served.APIResources, err
}

// TokenReviews is the client for TokenReviews.
func (c *Client) TokenReviews() *gentype.Client[*authenticationv1.TokenReview] {
	return newClient[authenticationv1.TokenReview](c.authentication, "tokenreviews", "")
}

// SubjectAccessReviews is the client for SubjectAccessReviews.
func (c *Client) SubjectAccessReviews() *gentype.Client[*authorizationv1.SubjectAccessReview] {
	return newClient[authorizationv1.SubjectAccessReview](c.authorization, "subjectaccessreviews", "")
}

// Package chart tests the Helm chart: what it renders, and what its roles and policies allow on a real API server.
package chart

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// components are those of a default install, and allComponents those that it can have.
var (
	components    = []string{"probe", "planner", "executor"}
	allComponents = []string{"probe", "provisioner", "planner", "executor"}
)

// object holds the fields that most tests read, of whatever kind.
type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Data     map[string]string
	Rules    []rbacv1.PolicyRule
	Spec     struct{ Template corev1.PodTemplateSpec }

	whole json.RawMessage
}

// release is keyed by "Kind/name".
type release map[string]object

func template(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	args := append([]string{"template", "x", testenv.Chart(), "--kube-version=1.34.0", "--values=-"}, flags...)
	return new(testenv.Cluster).Exec(t.Context(), values, "helm", args...)
}

func render(t *testing.T, values string, flags ...string) release {
	t.Helper()
	text, err := template(t, values, flags...)
	require.NoError(t, err)
	return parse(t, text)
}

func parse(t *testing.T, manifests string) release {
	t.Helper()
	objects := release{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var next object
		err := decoder.Decode(&next.whole)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(next.whole, &next))
		objects[next.Kind+"/"+next.Metadata.Name] = next
	}
}

// decode returns an object, which must exist, as the given type.
func decode[T any](t *testing.T, r release, name string) (typed T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(r[name].whole, &typed), name)
	return typed
}

func workloadName(component string) string {
	if component == "probe" || component == "provisioner" {
		return "DaemonSet/nodemuster-" + component
	}
	return "Deployment/nodemuster-" + component
}

func (r release) pod(component string) corev1.PodSpec {
	return r[workloadName(component)].Spec.Template.Spec
}

func (r release) args(component string) []string { return r.pod(component).Containers[0].Args }

package testenv

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are the paths of other projects' CRDs, for InstallCRDs. A Backend is a made-up kind that is pinned to a node.
var (
	MultusCRD  = filepath.Join(Root(), "integration", "testenv", "testdata", "multus-crd.yaml")
	BackendCRD = filepath.Join(Root(), "integration", "testenv", "testdata", "backends.yaml")
)

// InstallCRDs applies the CRDs in a file or folder, and waits until they are served.
func (c *Cluster) InstallCRDs(path string) {
	c.t.Helper()
	client, err := apiextensions.NewForConfig(c.Config)
	Check(c.t, err)
	for reference := range strings.FieldsSeq(c.Kubectl("apply", "--server-side", "--validate=false", "--output=name", "--filename="+path)) {
		_, name, _ := strings.Cut(reference, "/")
		Check(c.t, c.APIServer.await(c.t.Context(), func(ctx context.Context) error {
			return c.establish(ctx, client.CustomResourceDefinitions(), name)
		}))
	}
}

func (c *Cluster) establish(ctx context.Context, client apiextensions.CustomResourceDefinitionInterface, name string) error {
	crd, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return fmt.Errorf("%s is not established", name)
	}
	version, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return err
	}
	if _, err := c.Client.Discovery().ServerResourcesForGroupVersion(crd.Spec.Group + "/" + version); err != nil {
		return err
	}
	// The API server holds each create for 2 s while its CRD is under 5 s old.
	apihelpers.FindCRDCondition(crd, apiextensionsv1.Established).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
	_, err = client.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
	return err
}

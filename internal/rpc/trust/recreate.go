package trust

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
)

type object interface {
	runtime.Object
	metav1.Object
}

// getOrRecreate returns the service's Secret or ConfigMap. If it was deleted, it makes an empty one, as the chart did.
func getOrRecreate[T object](ctx context.Context, i Issuer, client *gentype.Client[T], kind string) (T, error) {
	name := AuthorityName(i.Service)
	found, err := client.Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return found, err
	}
	manifest, err := i.emptyManifest(ctx, kind)
	if err == nil {
		// RBAC can limit a server-side apply to one name, which it cannot do for a plain create.
		found, err = client.Patch(ctx, name, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: i.Service.Name})
	}
	if err != nil {
		return found, fmt.Errorf("the %s %s/%s is missing, and cannot be made again: %w", kind, i.Namespace, name, err)
	}
	slog.WarnContext(ctx, "made a deleted object of the certificate authority again", "kind", kind, "name", name)
	return found, nil
}

// emptyManifest returns an empty Secret or ConfigMap with the labels and Helm annotations of the service's
// ServiceAccount. Without those, Helm would leave the object behind at an uninstall, and then refuse to install over
// it.
func (i Issuer) emptyManifest(ctx context.Context, kind string) ([]byte, error) {
	accounts := i.Client.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(i.Namespace)
	account, err := accounts.Get(ctx, i.Service.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	annotations := account.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "meta.helm.sh/") })
	return json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Name: AuthorityName(i.Service), Labels: account.GetLabels(), Annotations: annotations},
	})
}

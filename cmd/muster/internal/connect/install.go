package connect

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1 "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
)

// install is the installed chart, reached with the user's kubeconfig.
type install struct {
	config    *rest.Config
	core      corev1.CoreV1Interface
	namespace string
}

func (o *Options) findInstall(ctx context.Context) (*install, error) {
	config, err := o.Config()
	if err != nil {
		return nil, err
	}
	core, err := corev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	found := &install{config: config, core: core, namespace: o.Namespace}
	if found.namespace == "" {
		found.namespace, err = plannerNamespace(ctx, config)
	}
	return found, err
}

// plannerNamespace finds the install's namespace in the planner's ClusterRoleBinding. Searching for pods by label would
// be unsafe, because any tenant can create a pod with those labels.
func plannerNamespace(ctx context.Context, config *rest.Config) (string, error) {
	rbac, err := rbacv1.NewForConfig(config)
	if err != nil {
		return "", err
	}
	binding, err := rbac.ClusterRoleBindings().Get(ctx, rpc.Planner.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && len(binding.Subjects) == 0:
		return "", errors.New("no planner is installed in this cluster; for one that runs elsewhere, pass --planner")
	case err != nil:
		return "", fmt.Errorf("finding the install, which --namespace spares: %w", err)
	}
	return binding.Subjects[0].Namespace, nil
}

func (i *install) authority(ctx context.Context) (rpc.Source, error) {
	published, err := i.core.ConfigMaps(i.namespace).Get(ctx, trust.AuthorityName(rpc.Planner), metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the planner's authority in the namespace %s: %w", i.namespace, err)
	}
	return rpc.Fixed(published.Data[trust.BundleKey]), nil
}

// token requests a service-account token that only the planner accepts, so that the user's own credentials are never
// sent to the planner.
func (i *install) token(ctx context.Context, preferAuditor bool) (rpc.Source, error) {
	requestToken := func(account string) (*authenticationv1.TokenRequest, error) {
		return i.core.ServiceAccounts(i.namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{Audiences: []string{rpc.Planner.Name}, ExpirationSeconds: new(int64(time.Hour.Seconds()))},
		}, metav1.CreateOptions{})
	}
	if preferAuditor {
		if request, err := requestToken("nodemuster-auditor"); err == nil {
			return rpc.Fixed(request.Status.Token), nil
		}
	}
	request, err := requestToken("nodemuster-viewer")
	if err != nil {
		return nil, fmt.Errorf("getting a viewer's token, which the Role %s/nodemuster-connect allows: %w", i.namespace, err)
	}
	return rpc.Fixed(request.Status.Token), nil
}

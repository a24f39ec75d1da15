package node

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

func newClient() *fake.FakeDynamicClient {
	lists := map[schema.GroupVersionResource]string{{Group: "apps", Version: "v1", Resource: "deployments"}: "DeploymentList"}
	for _, kind := range node.Kinds() {
		lists[kind.Resource()] = string(kind) + "List"
	}
	return fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)
}

func startWatcher(t *testing.T, client *fake.FakeDynamicClient) *RuleWatcher {
	env := reconciletest.Env(t, &rest.Config{})
	env.Cluster.Interface = client
	nodes := New(env, Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
	nodes.NodesListed()
	w := NewRuleWatcher(nodes, nil, 0)
	go nodes.Run(t.Context())
	go w.Run(t.Context())
	t.Cleanup(func() { time.Sleep(time.Second) }) // A resync may be in its delay.
	time.Sleep(time.Second)
	return w
}

func TestPlanningGoesOnWithoutAKindOnlyIfItsAbsenceWillLast(t *testing.T) {
	for name, test := range map[string]struct {
		err    error
		goesOn bool
	}{
		"its CRD is missing": {apierrors.NewNotFound(schema.GroupResource{}, ""), true},
		"it is forbidden":    {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), true},
		"a 500":              {apierrors.NewInternalError(errors.New("busy")), false},
		"a 429":              {apierrors.NewTooManyRequests("busy", 1), false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient()
				client.PrependReactor("list", "devicepools", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, test.err })
				w := startWatcher(t, client)
				require.Equal(t, test.goesOn, w.nodes.Synced())
				require.Equal(t, test.goesOn, w.Current(t.Context()))
			})
		})
	}
}

func TestRulesAreNotCurrentWhileTheWatchLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, events := newClient(), watch.NewFake()
		client.PrependWatchReactor("labelrules", clienttesting.DefaultWatchReactor(events, nil))
		w := startWatcher(t, client)

		rule, resource := &unstructured.Unstructured{}, v1alpha1.KindLabelRule.Resource()
		rule.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(string(v1alpha1.KindLabelRule)))
		rule.SetName("r")
		expectLag := func(err error, event watch.EventType) {
			require.NoError(t, err)
			require.False(t, w.Current(t.Context()), event)
			events.Action(event, rule.DeepCopy())
			synctest.Wait()
			require.True(t, w.Current(t.Context()), event)
		}
		expectLag(client.Tracker().Create(resource, rule, ""), watch.Added)
		rule.SetGeneration(2)
		expectLag(client.Tracker().Update(resource, rule, ""), watch.Modified)
		expectLag(client.Tracker().Delete(resource, "", "r"), watch.Deleted)
	})
}

func TestAKindIsFrozenWhileItsRightIsWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mayList, mayWatch atomic.Bool
		client, events := newClient(), watch.NewFake()
		refusal := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
		client.PrependReactor("list", "labelrules", func(clienttesting.Action) (bool, runtime.Object, error) { return !mayList.Load(), nil, refusal })
		client.PrependWatchReactor("labelrules", func(clienttesting.Action) (bool, watch.Interface, error) {
			if mayWatch.Load() {
				return true, events, nil
			}
			return true, nil, refusal
		})
		rule := &unstructured.Unstructured{}
		rule.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(string(v1alpha1.KindLabelRule)))
		rule.SetName("r")
		require.NoError(t, client.Tracker().Create(v1alpha1.KindLabelRule.Resource(), rule, ""))
		mayList.Store(true)
		mayWatch.Store(true)
		w := startWatcher(t, client)
		inForce := func() int {
			time.Sleep(time.Minute)
			return len(w.nodes.Rules().All())
		}

		mayWatch.Store(false)
		events.Stop()
		require.Equal(t, 1, inForce(), "listing alone keeps the rules current")
		mayList.Store(false)
		require.Equal(t, 0, inForce())
		require.Equal(t, []v1alpha1.Kind{v1alpha1.KindLabelRule}, w.nodes.Rules().UnlistedKinds, "the kind is frozen, and not taken to have no rules")
		mayList.Store(true)
		require.Equal(t, 1, inForce())
	})
}

package network

import (
	"context"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// emptyServer lists nothing and never sends an event. Tests hand objects to the Controller themselves.
type emptyServer struct {
	mu sync.Mutex
	// attachments is the HTTP status of any request for them.
	attachments int
	requests    int
}

func (s *emptyServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	code, body := http.StatusOK, io.NopCloser(strings.NewReader(`{"kind": "List", "metadata": {"resourceVersion": "1"}, "items": []}`))
	switch query := request.URL.Query(); {
	case path.Base(request.URL.Path) == kube.Attachments.Resource && s.attachments != http.StatusOK:
		code, body = s.attachments, http.NoBody
	case query.Has("watch"):
		body, _ = io.Pipe()
	}
	return &http.Response{StatusCode: code, Body: body, Header: http.Header{"Content-Type": {"application/json"}}}, nil
}

func (s *emptyServer) answerAttachments(code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attachments = code
}

func (s *emptyServer) requestsOver(length time.Duration) int {
	count := func() int { s.mu.Lock(); defer s.mu.Unlock(); return s.requests }
	before := count()
	time.Sleep(length)
	return count() - before
}

func start(t *testing.T, attachments int) (*Controller, *emptyServer) {
	server := &emptyServer{attachments: attachments}
	c := New(reconciletest.Env(t, &rest.Config{Host: "http://127.0.0.1:1", Transport: server, QPS: -1}))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
	synctest.Wait()
	return c, server
}

var key = network.Key{Namespace: "install", Name: "net"}

func sample(key network.Key) *v1alpha1.DeviceNetwork {
	return &v1alpha1.DeviceNetwork{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: "uid", Generation: 1},
		Spec:       v1alpha1.DeviceNetworkSpec{SRIOV: &v1alpha1.SRIOV{}},
	}
}

// reason is what the network's status would say now, if anything.
func reason(c *Controller) string {
	if report, due := c.report(key.String()); due {
		return report.Wanted.Conditions[0].Reason
	}
	return ""
}

func TestMultusIsLookedForOnlyWhileANetworkWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := start(t, http.StatusNotFound)
		assert.True(t, c.Synced())
		assert.Zero(t, server.requestsOver(time.Hour))

		c.setNetwork(key, network.New(sample(key), nil))
		assert.Positive(t, server.requestsOver(time.Minute))
		assert.Equal(t, "MultusMissing", reason(c))

		c.setNetwork(key, nil)
		time.Sleep(time.Minute)
		assert.Zero(t, server.requestsOver(time.Hour))
	})
}

func TestMultusMayHaveComeWhileNobodyLooked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := start(t, http.StatusNotFound)
		c.setNamespace("install", true, false)
		unsaved, response := &preview.Unsaved{Others: []v1alpha1.Policy{sample(key)}}, &pb.PlanResponse{}
		require.NoError(t, c.Preview(t.Context(), unsaved, response))
		plan := response.GetNetworks()
		require.Len(t, plan.GetBlocked(), 1)
		assert.Equal(t, "MultusMissing", plan.GetBlocked()[0].GetReason())

		server.answerAttachments(http.StatusOK)
		require.NoError(t, c.Preview(t.Context(), unsaved, response))
		assert.Len(t, response.GetNetworks().GetChanges(), 1)

		c.setNetwork(key, network.New(sample(key), nil))
		assert.Empty(t, reason(c))
		synctest.Wait()
		assert.NotNil(t, c.Take(key.String()))
	})
}

func TestAnOutageSaysNothingAndALackOfRightsIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := start(t, http.StatusInternalServerError)
		c.setNetwork(key, network.New(sample(key), nil))
		time.Sleep(time.Minute)
		assert.Zero(t, c.Queue.Len())
		assert.False(t, c.Synced())

		server.answerAttachments(http.StatusForbidden)
		time.Sleep(time.Minute)
		assert.True(t, c.Synced())
		assert.Equal(t, "ReadFailed", reason(c))
		assert.Nil(t, c.Take(key.String()))
	})
}

func TestAWriteIsNotRepeatedWhileTheWatchLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := start(t, http.StatusOK)
		c.setNetwork(key, network.New(sample(key), nil))
		require.NotNil(t, c.Take(key.String()))
		c.Done(key.String(), &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED})
		assert.Nil(t, c.Take(key.String()))

		// A new listing without it means that it has come and gone.
		c.listed(&c.listings.attachments, cache.State{Phase: cache.Synced})
		created := c.Take(key.String()).GetAttachment().GetAfter()
		require.NotNil(t, created)
		created.ResourceVersion = "1"
		c.setAttachment(key, created)
		c.Done(key.String(), &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED})
		assert.Equal(t, "Ready", reason(c))
		assert.Empty(t, c.attempts)
	})
}

func TestAPatchThatChangedNothingIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := start(t, http.StatusOK)
		c.setNetwork(key, network.New(sample(key), nil))
		c.setAttachment(key, &pb.Attachment{Uid: "a", ResourceVersion: "7", Record: ownership.AttachmentRecord(key.Namespace, key)})
		require.NotNil(t, c.Take(key.String()))
		c.Done(key.String(), &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: "7"})
		assert.NotNil(t, c.Take(key.String()))
	})
}

func TestAnOrphaningIsRememberedUntilTheAttachmentShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := start(t, http.StatusOK)
		at := network.Key{Namespace: "team", Name: key.Name}
		c.setAttachment(at, &pb.Attachment{Uid: "a", Record: ownership.AttachmentRecord(key.Namespace, at), RemoteOwnerUid: "uid"})
		going := sample(key)
		going.DeletionTimestamp, going.Finalizers = new(metav1.Now()), []string{metav1.FinalizerOrphanDependents}
		c.setNetwork(key, network.New(going, nil))
		c.setNetwork(key, nil)

		kept := c.Take(at.String()).GetAttachment().GetAfter()
		require.NotNil(t, kept)
		assert.Empty(t, kept.GetRemoteOwnerUid())
		c.Done(at.String(), &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: "2"})
		kept.ResourceVersion = "2"
		c.setAttachment(at, kept)
		assert.Nil(t, c.Take(at.String()))
		assert.Empty(t, c.state.Orphaning)
	})
}

func TestAFightOverAnAttachmentIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := start(t, http.StatusOK)
		c.setNetwork(key, network.New(sample(key), nil))
		version := 0
		fight := func() (rounds int) {
			for action := c.Take(key.String()); action != nil; action = c.Take(key.String()) {
				c.Done(key.String(), &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED})
				edited := proto.CloneOf(action.GetAttachment().GetAfter())
				version++
				edited.Config, edited.ResourceVersion = "{}", strconv.Itoa(version)
				c.setAttachment(key, edited)
				rounds++
			}
			return rounds
		}
		assert.Equal(t, repairBurst, fight())
		time.Sleep(repairInterval)
		assert.Equal(t, 1, fight())

		edited := sample(key)
		edited.Generation++
		c.setNetwork(key, network.New(edited, nil))
		assert.Equal(t, repairBurst, fight(), "an edit of the network does not wait")
	})
}

func TestTheMetricCountsByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := start(t, http.StatusOK)
		clashing := sample(key)
		clashing.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionDegraded, Status: metav1.ConditionTrue, Reason: "Conflict"}}
		c.setNetwork(key, network.New(clashing, nil))
		registry := prometheus.NewRegistry()
		registry.MustRegister(prometheus.CollectorFunc(c.collect))
		families, err := registry.Gather()
		require.NoError(t, err)
		counts := map[string]float64{}
		for _, series := range families[0].GetMetric() {
			counts[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
		}
		assert.Equal(t, map[string]float64{"Conflict": 1, "Ready": 0}, counts)
	})
}

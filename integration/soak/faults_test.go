//go:build soak

package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// services are two planners with an executor each. Every connection between programs goes through a proxy.
type services struct {
	cluster  *testenv.Cluster
	replicas [2]replica
	proxies  []*proxy
	// apiServerUp is read-locked by the test's own writes, which must not be left in doubt.
	apiServerUp sync.RWMutex
}

type replica struct {
	planner, executor *testenv.Service
	// reports is where probes find the planner.
	reports string
}

func startServices(t *testing.T, c *testenv.Cluster) *services {
	// Programs are restarted all through the run, and a build meanwhile must not swap them.
	bin := filepath.Join(c.Dir, "bin")
	require.NoError(t, os.CopyFS(bin, os.DirFS(c.Bin)))
	c.Bin = bin

	s := &services{cluster: c}
	proxied := func(target string) string {
		p := startProxy(t, target)
		s.proxies = append(s.proxies, p)
		return p.address
	}
	direct, err := os.ReadFile(c.Kubeconfig)
	require.NoError(t, err)
	apiServer := strings.TrimPrefix(c.Config.Host, "https://")
	kubeconfig := func() string {
		return "--kubeconfig=" + c.WriteFile("kubeconfig-*", strings.ReplaceAll(string(direct), apiServer, proxied(apiServer)))
	}
	for i := range s.replicas {
		executor := c.StartExecutor(kubeconfig())
		planner := c.StartPlanner(kubeconfig(), "--executor="+proxied(executor.Address))
		s.replicas[i] = replica{planner, executor, proxied(planner.Address)}
	}
	return s
}

type fault struct {
	name string
	// inject returns once whatever it broke is running again.
	inject func(context.Context) error
}

func (s *services) faults() []fault {
	onLeader := func(inject func(context.Context, replica) error) func(context.Context) error {
		return func(ctx context.Context) error {
			leader, err := s.awaitLeader(ctx, replica{})
			if err != nil {
				return err
			}
			return inject(ctx, leader)
		}
	}
	return []fault{
		{"kill the leader", onLeader(func(ctx context.Context, r replica) error { return crash(ctx, r.planner.Process) })},
		{"kill its executor", onLeader(func(ctx context.Context, r replica) error { return crash(ctx, r.executor.Process) })},
		{"kill either planner", func(ctx context.Context) error { return crash(ctx, s.replicas[rand.N(2)].planner.Process) }},
		{"pause the leader past its Lease", onLeader(s.pause)},
		{"cut some connections", func(context.Context) error { s.cut(); return nil }},
		{"cut some connections and stop the leader", onLeader(func(ctx context.Context, r replica) error {
			s.cut()
			return errors.Join(r.planner.Stop(), r.planner.Restart(ctx))
		})},
		{"kill the API server", func(ctx context.Context) error {
			s.apiServerUp.Lock()
			defer s.apiServerUp.Unlock()
			return crash(ctx, s.cluster.APIServer)
		}},
	}
}

func crash(ctx context.Context, p *testenv.Process) error {
	select {
	case <-p.Exited():
		return errors.New(p.Name + " had already exited by itself")
	default:
	}
	p.Kill()
	time.Sleep(rand.N(2 * time.Second))
	return p.Restart(ctx)
}

// pause lets the successor write for a while, so that the sleeper wakes with a view that is out of date.
func (s *services) pause(ctx context.Context, leader replica) error {
	if err := leader.planner.Pause(); err != nil {
		return err
	}
	_, err := s.awaitLeader(ctx, leader)
	time.Sleep(2 * time.Second)
	return errors.Join(err, leader.planner.Resume())
}

func (s *services) cut() {
	for _, i := range rand.Perm(len(s.proxies))[:len(s.proxies)/2] {
		s.proxies[i].cut()
	}
}

// awaitLeader waits until the Lease names a replica other than the given one.
func (s *services) awaitLeader(ctx context.Context, except replica) (leader replica, err error) {
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, convergence, true, func(ctx context.Context) (bool, error) {
		held, err := s.cluster.Client.CoordinationV1().Leases(metav1.NamespaceDefault).Get(ctx, kube.LeaseName, metav1.GetOptions{})
		for _, leader = range s.replicas {
			if err == nil && leader != except && strings.HasSuffix(*held.Spec.HolderIdentity, leader.planner.Address) {
				return true, nil
			}
		}
		return false, nil
	})
	return leader, err
}

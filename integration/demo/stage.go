package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// thisMachine is the node whose probe reads the real /sys.
const thisMachine = "this-machine"

var servers = []string{"gpu-1", "gpu-2", "gpu-3"}

// stage keeps its first error and does nothing after it, so that a scene reads as a script.
type stage struct {
	*testenv.Cluster

	planner, probe *testenv.Service
	trees          map[string]*sysfstest.Tree
	err            error
}

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) setUp(ctx context.Context) {
	s.do(func() error {
		executor, err := s.StartExecutor(ctx)
		if err == nil {
			s.planner, err = s.StartPlanner(ctx, "--executor="+executor.Address)
		}
		return err
	})
	s.trees = map[string]*sysfstest.Tree{}
	for _, name := range servers {
		s.do(func() (err error) {
			s.trees[name], err = sysfstest.GPUServer().Write(filepath.Join(s.Dir, name))
			return err
		})
		// A synthetic tree raises no kernel events, so only polling sees it change.
		s.join(ctx, name, "--sysroot="+filepath.Join(s.Dir, name), "--scan-interval=500ms")
	}
	s.join(ctx, thisMachine)
	s.do(func() error { return s.planner.WaitReady(ctx) })
}

// join registers a node and starts its probe.
func (s *stage) join(ctx context.Context, name string, flags ...string) {
	s.apply(ctx, "{apiVersion: v1, kind: Node, metadata: {name: "+name+"}}")
	s.kubectl(ctx, "taint node "+name+" node.kubernetes.io/not-ready-")
	s.do(func() (err error) {
		s.probe, err = s.StartProbe(ctx, name, append(flags, "--planner="+s.planner.Address)...)
		return err
	})
}

func (s *stage) say(text string) {
	if s.err == nil {
		fmt.Printf("\n# %s\n", text)
	}
}

func (s *stage) apply(ctx context.Context, manifests string) {
	s.do(func() error { return s.Apply(ctx, "---\n"+manifests) })
}

func (s *stage) kubectl(ctx context.Context, command string) (output string) {
	s.do(func() (err error) {
		output, err = s.Kubectl(ctx, strings.Fields(command)...)
		return err
	})
	return output
}

// show runs kubectl, and prints the command and its output.
func (s *stage) show(ctx context.Context, command string) {
	if output := s.kubectl(ctx, command); s.err == nil {
		fmt.Printf("$ kubectl %s\n%s", command, output)
	}
}

// muster is show for muster.
func (s *stage) muster(ctx context.Context, command string) {
	s.do(func() error {
		output, err := s.Muster(ctx, strings.Fields("--insecure --planner "+s.planner.Address+" "+command)...)
		fmt.Printf("$ muster %s\n%s", command, output)
		return err
	})
}

// await runs kubectl until it prints what is wanted.
func (s *stage) await(ctx context.Context, command, wanted string) {
	s.do(func() error {
		var output string
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			output, _ = s.Kubectl(ctx, strings.Fields(command)...) // It fails until the object exists.
			return output == wanted, nil
		})
		if err != nil {
			return fmt.Errorf("kubectl %s printed %q, not %q: %w\n%s", command, output, wanted, err, s.planner.Tail(20))
		}
		return nil
	})
}

func (s *stage) invite() {
	path := []string{s.Bin}
	for _, program := range []string{"kubectl", "grpcurl"} {
		if found, err := testenv.Find(program); err == nil {
			path = append(path, filepath.Dir(found))
		}
	}
	fmt.Printf(`
# It is all still running. Paste these into another terminal, and press Ctrl-C here when you are done.
export KUBECONFIG=%[1]s PATH=%[2]s:$PATH
kubectl get nodemuster
kubectl describe node gpu-1
muster --insecure --planner %[3]s nodes
muster --insecure --planner %[3]s topology gpu-1
muster --insecure --planner %[3]s plan -f deploy/examples/gate-gpu-infiniband.yaml
grpcurl -plaintext -d '{"name": "gpu-1"}' %[3]s nodemuster.v1.PlannerService/GetNode
grpcurl -plaintext %[4]s nodemuster.v1.ProbeService/GetInventory
`, s.Kubeconfig, strings.Join(slices.Compact(path), ":"), s.planner.Address, s.probe.Address)
}

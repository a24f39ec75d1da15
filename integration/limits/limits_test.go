// Package limits tries the stated limits from both sides on the real programs, each under a cap on memory.
package limits

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// memoryCap counts what Go reserves, which is well above what it uses.
const memoryCap = 768 << 20

// site is a planner, an executor and one Node, "a".
type site struct {
	*clustertest.Cluster

	planner *testenv.Service
}

func TestLimits(t *testing.T) {
	s := site{Cluster: clustertest.Start(t)}
	_, err := s.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	s.planner = capped(t, s.StartPlanner("--executor="+capped(t, s.StartExecutor()).Address, "--warm-up=0"))
	require.NoError(t, s.planner.WaitReady(t.Context()))

	t.Run("4 KiB in an expression", s.testExpressionSize)
	t.Run("an expression's cost", s.testExpressionCost)
	t.Run("16 MiB of policy files", s.testFiles)
	t.Run("4,096 devices under 200 rules", s.testDevices)
}

func capped(t *testing.T, service *testenv.Service) *testenv.Service {
	require.NoError(t, unix.Prlimit(service.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	return service
}

func (s site) muster(t *testing.T, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The shell sets the cap before muster reads anything.
	script := fmt.Sprintf(`ulimit -d %d && exec "$@" --insecure --planner=%s`, memoryCap>>10, s.planner.Address)
	return s.Exec(ctx, stdin, "/bin/sh", append([]string{"-c", script, "sh", testenv.Binary("muster")}, args...)...)
}

func labelRule(name, when, value string) string {
	return fmt.Sprintf("---\napiVersion: nodemuster.io/v1alpha1\nkind: LabelRule\nmetadata: {name: %s}\n"+
		"spec: {when: %q, labels: [{key: example.com/%[1]s, valueExpression: %[3]q}]}\n", name, when, value)
}

func (s site) awaitLabel(t *testing.T, name, want string) {
	clustertest.Eventually(t, func(c *assert.CollectT) {
		node, err := s.Client.CoreV1().Nodes().Get(t.Context(), "a", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, want, node.Labels["example.com/"+name])
	})
}

func (s site) testExpressionSize(t *testing.T) {
	longest := strings.Repeat("true && ", 511) + "(1 == 1)"
	require.Len(t, longest, 4096)
	s.Apply(labelRule("long", longest, `"yes"`))
	s.awaitLabel(t, "long", "yes")

	require.ErrorContains(t, s.Cluster.Cluster.Apply(t.Context(), labelRule("long", longest+" ", `"no"`)), "may not be more than 4096 bytes")
	_, err := s.muster(t, "", "find", "--where", longest+" ")
	require.ErrorContains(t, err, "the expression is 4097 bytes long; the limit is 4096")
}

func (s site) testExpressionCost(t *testing.T) {
	// Each replace multiplies the text's length by 64.
	grown := func(times int) string {
		return "string(size(node.name" + strings.Repeat(`.replace("a", "`+strings.Repeat("a", 64)+`")`, times) + "))"
	}
	s.Apply(labelRule("grown", "true", grown(2)))
	s.awaitLabel(t, "grown", "4096")

	s.Apply(labelRule("grown", "true", grown(8)))
	clustertest.Eventually(t, func(c *assert.CollectT) {
		explained, err := s.muster(t, "", "explain", "a", "--output=json")
		require.NoError(c, err)
		assert.Contains(c, explained, "the expression passed its cost limit")
	})
	s.awaitLabel(t, "grown", "4096")
}

func (s site) testFiles(t *testing.T) {
	var files strings.Builder
	for i := range 200 {
		files.WriteString(labelRule(fmt.Sprint("planned-", i), "true", `"yes"`) + strings.Repeat("#"+strings.Repeat("-", 98)+"\n", 800))
	}
	files.WriteString(strings.Repeat("#", 16<<20-files.Len()))
	plan, err := s.muster(t, files.String(), "plan", "--filename=-")
	require.NoError(t, err)
	assert.Contains(t, plan, "example.com/planned-199")

	_, err = s.muster(t, files.String()+"#", "plan", "--filename=-")
	require.ErrorContains(t, err, "standard input: the files hold more than the limit of 16 MiB")
}

func (s site) testDevices(t *testing.T) {
	address := func(i int) string { return fmt.Sprintf("0000:%02x:%02x.%d", i/256, i/8%32, i%8) }
	tree, err := sysfstest.Machine{{Address: address(0), VendorID: "15b3", DeviceID: "101e", ClassID: "0200"}}.Write(t.TempDir())
	require.NoError(t, err)
	// The rest share its folder, which spares writing 50,000 files.
	plugIn := func(i int) { require.NoError(t, os.Symlink(address(0), tree.Path(address(i)))) }
	for i := 1; i < 4096; i++ {
		plugIn(i)
	}
	var rules strings.Builder
	for i := range 200 {
		rules.WriteString(labelRule(fmt.Sprint("count-", i), `nics.all(n, n.vendorId == "15b3")`, "string(size(nics))"))
	}
	s.Apply(rules.String())
	probe := capped(t, s.StartProbe("a", "--planner="+s.planner.Address, "--sysroot="+tree.Root, "--scan-interval=1s"))
	s.awaitLabel(t, "count-199", "4096")

	plugIn(4096)
	clustertest.Eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `cannot report to the planner.*inventory.devices: .*no more than 4096`, probe.Log())
	})
	s.awaitLabel(t, "count-199", "4096")

	require.NoError(t, os.Remove(tree.Path(address(4096))))
	require.NoError(t, os.Remove(tree.Path(address(4095))))
	s.awaitLabel(t, "count-199", "4095")
}

//go:build soak

package soak

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

const (
	// The first busyNodes are the ones whose hardware changes and whose taints are raced for, so that writes
	// collide. They never leave, so each has been open, and each that is closed counts against the budget.
	busyNodes = 40
	// foreignKey is another party's label, resource and taint. Its annotation repeats the taint's value.
	foreignKey = "example.org/theirs"
)

// machine is the truth about one node.
type machine struct {
	// driver only ever rises, so a label that shows an earlier one has flickered.
	driver, nics int
	broken       bool
}

func (m machine) inventory() *pb.Inventory {
	devices := []*pb.Device{{
		PciAddress: "0000:01:00.0", VendorId: "10de", DeviceId: "2330", Driver: strconv.Itoa(m.driver),
		Responding: new(!m.broken), Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}},
	}}
	for i := range m.nics {
		devices = append(devices, &pb.Device{
			PciAddress: fmt.Sprintf("0000:02:00.%d", i+1), Physfn: "0000:02:00.0", Kind: &pb.Device_Nic{Nic: &pb.Nic{}},
		})
	}
	return &pb.Inventory{Complete: true, Devices: devices}
}

// fleet is the nodes, their probes and a ConfigMap pinned to each.
type fleet struct {
	t        *testing.T
	cluster  *testenv.Cluster
	services *services
	probes   []*simulate.Fleet
	// names has the node in each place, and joined counts all that there have been.
	names                           []string
	joined, renames, changes, races int

	mu       sync.Mutex
	machines map[string]machine
	departed map[string]time.Time
}

func nodeName(number int) string { return fmt.Sprintf("node-%05d", number) }

func newFleet(t *testing.T, c *testenv.Cluster, services *services) *fleet {
	f := &fleet{
		t: t, cluster: c, services: services, names: make([]string, fleetSize),
		machines: map[string]machine{}, departed: map[string]time.Time{},
	}
	for _, r := range services.replicas {
		f.probes = append(f.probes, testenv.SimulateProbes(t, r.reports, testenv.Insecure))
	}
	for place := range f.names {
		require.NoError(t, f.join(place))
	}
	return f
}

func (f *fleet) change() {
	f.services.apiServerUp.RLock()
	defer f.services.apiServerUp.RUnlock()
	f.changes++
	busy, other := nodeName(rand.N(busyNodes)), busyNodes+rand.N(fleetSize-busyNodes)
	var err error
	switch dice := rand.N(100); {
	case dice < 30:
		// A third are broken at a time, which is about the budget.
		err = f.alter(busy, func(m *machine) { m.broken = rand.N(3) == 0 })
	case dice < 50:
		err = f.alter(busy, func(m *machine) { m.nics = 1 + rand.N(4) })
	case dice < 75:
		err = f.alter(busy, func(m *machine) { m.driver++ })
	case dice < 90:
		beat := fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`, time.Now().Format(time.RFC3339))
		_, err = f.cluster.Client.CoreV1().Nodes().Patch(f.t.Context(), busy, types.StrategicMergePatchType, []byte(beat), metav1.PatchOptions{}, "status")
	case dice < 95:
		err = f.registerAgain(f.names[other])
	case dice < 99:
		err = f.replace(other)
	default:
		err = f.renameRule()
	}
	assert.NoError(f.t, err)
}

func (f *fleet) alter(name string, change func(*machine)) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.machines[name]
	change(&m)
	f.machines[name] = m
	for _, probes := range f.probes {
		err = errors.Join(err, probes.Set(name, m.inventory()))
	}
	return err
}

func (f *fleet) join(place int) error {
	name := nodeName(f.joined)
	f.names[place] = name
	f.joined++
	pinned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := f.cluster.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(f.t.Context(), pinned, metav1.CreateOptions{})
	return errors.Join(err, f.register(name), f.alter(name, func(m *machine) { m.nics = 2 }))
}

func (f *fleet) register(name string) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{foreignKey: name}},
		Status:     corev1.NodeStatus{Capacity: corev1.ResourceList{foreignKey: foreignQuantity}},
	}
	_, err := f.cluster.Client.CoreV1().Nodes().Create(f.t.Context(), node, metav1.CreateOptions{})
	return err
}

// registerAgain takes a Node away for much less than the grace period.
func (f *fleet) registerAgain(name string) error {
	err := f.cluster.Client.CoreV1().Nodes().Delete(f.t.Context(), name, metav1.DeleteOptions{})
	time.Sleep(rand.N(500 * time.Millisecond))
	return errors.Join(err, f.register(name))
}

// replace takes a node away for good, unless its ConfigMap is not bound yet and so would never be cleaned up.
func (f *fleet) replace(place int) error {
	name := f.names[place]
	pinned, err := f.cluster.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Get(f.t.Context(), name, metav1.GetOptions{})
	if err != nil || pinned.Annotations[ownership.BindingPrefix+"pinned"] == "" || pinned.Labels[ownership.StateLabel] != "" {
		return err
	}
	f.mu.Lock()
	delete(f.machines, name)
	f.departed[name] = time.Now()
	f.mu.Unlock()
	for _, probes := range f.probes {
		probes.Remove(name)
	}
	return errors.Join(f.cluster.Client.CoreV1().Nodes().Delete(f.t.Context(), name, metav1.DeleteOptions{}), f.join(place))
}

func (f *fleet) renameRule() error {
	f.renames++
	if err := f.cluster.TryApply(labelRule(f.renames)); err != nil {
		return err
	}
	rules := f.cluster.Dynamic.Resource(v1alpha1.KindLabelRule.Resource())
	return rules.Delete(f.t.Context(), fmt.Sprint("gpus-", f.renames-1), metav1.DeleteOptions{})
}

// raceTaint gives a node's foreign taint a new value. It loses some races, and fails while the API server is down.
func (f *fleet) raceTaint() {
	nodes := f.cluster.Client.CoreV1().Nodes()
	node, err := nodes.Get(f.t.Context(), nodeName(rand.N(busyNodes)), metav1.GetOptions{})
	if err != nil {
		return
	}
	value := strconv.Itoa(f.races)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, foreignKey, value)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == foreignKey })
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: foreignKey, Value: value, Effect: corev1.TaintEffectNoSchedule})
	if _, err := nodes.Update(f.t.Context(), node, metav1.UpdateOptions{}); err == nil {
		f.races++
	}
}

func (f *fleet) truth() map[string]machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.machines)
}

func (f *fleet) departure(name string) (at time.Time, departed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, departed = f.departed[name]
	return at, departed
}

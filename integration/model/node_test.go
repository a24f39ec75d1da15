package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

var nodeNames = []string{"a", "b", "c"}

// hardware is what a probe reports. The zero value is no report.
type hardware struct {
	complete bool
	// dead of the GPUs do not respond.
	gpus, dead, nics, boot int
	// handedOver is set while a pod holds the first NIC's interface.
	handedOver bool
}

const (
	gpuModel = "10de:2330"
	nicModel = "8086:1592"
)

func nicAddress(index int) string { return fmt.Sprintf("0000:02:00.%d", index) }

func (h hardware) inventory() *pb.Inventory {
	inventory := &pb.Inventory{Complete: h.complete, BootId: strconv.Itoa(h.boot)}
	for i := range h.gpus {
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: fmt.Sprintf("0000:01:00.%d", i), VendorId: "10de", DeviceId: "2330",
			Responding: new(i >= h.dead), Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}},
		})
	}
	for i := range h.nics {
		nic, unknown := &pb.Nic{HandedOver: true}, []string{"nic.interfaces"}
		if i > 0 || !h.handedOver {
			nic, unknown = &pb.Nic{Interfaces: []*pb.Interface{{Name: fmt.Sprint("eth", i)}}}, nil
		}
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: nicAddress(i), VendorId: "8086", DeviceId: "1592", Driver: "ice", Unknown: unknown, Kind: &pb.Device_Nic{Nic: nic},
		})
	}
	return inventory
}

// node is a machine, whether or not it has a Node now.
type node struct {
	name    string
	reports timeline[hardware]
	// most is the most of each device that it has ever reported.
	most        hardware
	feed        *report.Feed
	silentSince time.Time
	// boot, kernel and ready are what its kubelet says.
	boot, kernel int
	ready        bool
	// mainboard and disks count how often each has been exchanged.
	mainboard, disks int
	// registrations counts the Nodes that this machine has had.
	registrations int
	// curse befalls every write to it.
	curse fault
	// tampered has when another party last wrote each key, and tamperings counts the writes to the pool's resource.
	tampered   map[string]time.Time
	tamperings int
	memory
}

func (w *world) report(n *node, change func(*hardware)) {
	h := n.reports.now()
	change(&h)
	h.dead = min(h.dead, h.gpus)
	n.reports.add(h)
	n.most.gpus, n.most.nics = max(n.most.gpus, h.gpus), max(n.most.nics, h.nics)
	n.feed.Publish(h.inventory())
}

func (w *world) stopReporting(n *node) {
	n.silentSince = time.Now()
	w.connectProbes()
}

// register makes the Node.
func (w *world) register(n *node) {
	n.memory = memory{}
	n.registrations++
	object := &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: map[string]string{keyName(zoneLabel): "true"}},
	}
	n.identify(object)
	n.postStatus(object)
	w.put("nodes", newObject(must(json.Marshal(object))))
}

func (n *node) identify(object *corev1.Node) {
	object.Status.NodeInfo.SystemUUID, object.Status.NodeInfo.MachineID = fmt.Sprint("board-", n.name, n.mainboard), n.machineID()
}

func (n *node) machineID() string { return fmt.Sprint("disks-", n.name, n.disks) }

func (n *node) postStatus(object *corev1.Node) {
	status := corev1.ConditionFalse
	if n.ready {
		status = corev1.ConditionTrue
	}
	object.Status.NodeInfo.BootID, object.Status.NodeInfo.KernelVersion = strconv.Itoa(n.boot), strconv.Itoa(n.kernel)
	object.Status.Conditions = slices.DeleteFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == readyCondition })
	object.Status.Conditions = append(object.Status.Conditions, corev1.NodeCondition{Type: readyCondition, Status: status, LastHeartbeatTime: metav1.Now()})
}

func (w *world) heartbeat(n *node) { w.updateNode(n, n.postStatus) }

func (w *world) updateNode(n *node, change func(*corev1.Node)) {
	if live := w.objects["nodes"][n.name]; live != nil {
		object := decode[corev1.Node](live.json)
		change(object)
		w.put("nodes", newObject(must(json.Marshal(object))))
	}
}

// tamper is another party setting a key, or removing it.
func (w *world) tamper(n *node, key, value string) {
	n.tampered[key] = time.Now()
	w.updateNode(n, func(object *corev1.Node) {
		name := keyName(key)
		switch field, _, _ := strings.Cut(key, ":"); field {
		case "label":
			assign(&object.Labels, name, value, value != absent)
		case "annotation":
			assign(&object.Annotations, name, value, value != absent)
		case "resource":
			count, _ := resource.ParseQuantity(value)
			assign(&object.Status.Capacity, corev1.ResourceName(name), count, value != absent)
		default:
			object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == name })
			if value != absent {
				object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: name, Value: value, Effect: corev1.TaintEffectNoSchedule})
			}
		}
	})
}

func assign[M ~map[K]V, K comparable, V any](values *M, key K, value V, present bool) {
	if *values == nil {
		*values = M{}
	}
	if (*values)[key] = value; !present {
		delete(*values, key)
	}
}

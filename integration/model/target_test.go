package model

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// Each node has a local volume of its own name. The volume's claim, and the pod that uses that, have the same name.
const (
	volumes = "persistentvolumes"
	claims  = "persistentvolumeclaims"
)

// target is what the oracle knows of one volume.
type target struct {
	// leftAt is when its node went. A return that the planners may have missed does not reset it.
	leftAt, lastLeftAt time.Time
	// sawNode is set once a planner could have seen it together with its Node.
	sawNode bool
	// replaced is set once another machine has taken its node's name, and used once it has had a new claim or a pod.
	replaced, used bool
	// claimedLate is set when it got its claim after its node had last gone, and every planner knew of that.
	claimedLate bool
	// outageEnded is when a return ended a hold that covered it. It is zero once anything has happened that may excuse a planner.
	outageEnded time.Time
}

func (w *world) pin(name string) {
	for _, resource := range []string{volumes, claims, "pods"} {
		w.delete(resource, name)
	}
	w.put(volumes, newObject(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %q}}`, name)))
	t := w.targets[name]
	t.sawNode, t.claimedLate = w.objects["nodes"][name] != nil || !t.lastLeftAt.Before(w.horizon), false
	w.forgetOutage()
}

// claim binds a node's volume to a new claim.
func (w *world) claim(n *node) {
	volume, t := w.objects[volumes][n.name], w.targets[n.name]
	if volume == nil {
		return
	}
	w.delete("pods", n.name)
	w.delete(claims, n.name)
	claim := newObject(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "PersistentVolumeClaim",
		"metadata": {"namespace": "default", "name": %q}, "spec": {"volumeName": %[1]q}}`, n.name))
	w.put(claims, claim)
	bound := newObject(volume.json)
	must(bound, unstructured.SetNestedStringMap(bound.Object, map[string]string{"namespace": "default", "name": n.name, "uid": string(claim.GetUID())}, "spec", "claimRef"))
	w.put(volumes, bound)
	t.used, t.claimedLate = true, t.lastLeftAt.Before(w.horizon)
	w.forgetOutage()
}

// runPod has a pod on one node use another's volume, or its own. The volume owns it, so a policy may reap it once it is dead.
func (w *world) runPod(owner, on *node, phase string) {
	volume := w.objects[volumes][owner.name]
	if volume == nil || w.objects[claims][owner.name] == nil || w.objects["nodes"][on.name] == nil {
		return
	}
	w.delete("pods", owner.name)
	w.put("pods", newObject(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": %q,
		"ownerReferences": [{"apiVersion": "v1", "kind": "PersistentVolume", "name": %[1]q, "uid": %q}]}, "status": {"phase": %q},
		"spec": {"nodeName": %q, "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": %[1]q}}]}}`, owner.name, volume.GetUID(), phase, on.name)))
}

func text(o *object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func (w *world) join(n *node) {
	if w.objects["nodes"][n.name] != nil {
		return
	}
	for name, pod := range w.objects["pods"] {
		if text(pod, "spec", "nodeName") == n.name {
			w.delete("pods", name) // A new kubelet does not report the old one's pods as running.
		}
	}
	w.awaitFreshSecond()
	held := w.surelyHeld()
	w.register(n)
	w.targets[n.name].sawNode = true
	if len(held) == 2 && held[n.name] && !w.targets[n.name].replaced {
		for name := range held {
			w.targets[name].outageEnded = time.Now()
		}
	}
}

// replace has the node come back with a new mainboard and, if it is another machine altogether, new disks.
func (w *world) replace(n *node, disksToo bool) {
	w.leave(n)
	if n.mainboard++; disksToo {
		n.disks++
		n.registrations = 0
		w.targets[n.name].replaced = true
	}
	w.join(n)
}

func (w *world) leave(n *node) {
	live, t := w.objects["nodes"][n.name], w.targets[n.name]
	if live == nil {
		return
	}
	if t.leftAt.IsZero() || stateOf(live).created.Before(w.horizon) && !isMarked(w.objects[volumes][n.name]) && !t.replaced {
		t.leftAt = time.Now()
	}
	t.lastLeftAt, t.claimedLate = time.Now(), false
	w.forgetOutage()
	if w.mayLookClosed(n) {
		w.closedNodesDeleted = append(w.closedNodesDeleted, time.Now())
		// A standby whose cache lags may take the slot over from the Lease, and then see the deletion for itself.
		if slices.ContainsFunc(w.replicas[:], func(r *replica) bool { return r.alive() && r.lagsOn("nodes") }) {
			w.closedNodesDeleted = append(w.closedNodesDeleted, time.Now())
		}
	}
	w.delete("nodes", n.name)
}

// surelyHeld returns the targets whose marks show a hold to any planner, if there is just one policy.
func (w *world) surelyHeld() map[string]bool {
	policies, held := w.rules[v1alpha1.KindCleanupPolicy], map[string]bool{}
	if !policies.certain() || len(policies.now()) != 1 || !policies.now()[0].enforces() || policies.now()[0].limit != 1 {
		return nil
	}
	r := policies.now()[0]
	for name, o := range w.objects[volumes] {
		if t := w.targets[name]; w.objects["nodes"][name] == nil && r.recordHas(o, r.uid) && !t.claimedLate && t.lastLeftAt.Before(w.horizon) {
			held[name] = true
		}
	}
	return held
}

func (w *world) forgetOutage() {
	for _, t := range w.targets {
		t.outageEnded = time.Time{}
	}
}

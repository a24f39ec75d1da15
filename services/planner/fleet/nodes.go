package fleet

import (
	"context"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/rpc"
)

// SetNode takes a new or changed Node.
func (f *Fleet) SetNode(object *pb.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.setNode(f.nodeNamed(object.GetName()), object)
	f.work.Add(object.GetName())
}

func (f *Fleet) setNode(n *node, object *pb.Node) {
	if n.Node != nil && n.refreshed && kube.IsOlder(object.GetResourceVersion(), n.Node.GetResourceVersion()) {
		return
	}
	if n.Node != nil && n.Node.GetUid() != object.GetUid() {
		f.forgetNode(n)
	}
	earlier, next := n.Node, decide.NewNode(object, n.Node)
	n.Node, n.refreshed = next, false
	if n.unwatch != nil {
		n.unwatch()
		n.unwatch = nil
	}
	switch {
	case earlier == nil && f.listed:
		n.Joined = time.Now()
	case earlier == nil:
	default:
		if earlier.Accepted() != next.Accepted() {
			n.Peak = nil
		}
		if earlier.GetSystem().GetBootId() != next.GetSystem().GetBootId() {
			n.BeforeBoot = earlier.GetConditions()
		}
		n.write.observe(earlier, next)
		f.announceGates(earlier, next)
	}
	n.raisePeak()
}

// DeleteNode takes the deletion of a Node.
func (f *Fleet) DeleteNode(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := f.nodes[name]; n != nil && n.Node != nil {
		f.forgetNode(n)
		f.dropIfIdle(n)
		f.config.Changed(name)
	}
}

// forgetNode drops all that died with a Node. Its report lasts while the probe
// stays connected, since a Node that is made again must get its resources back.
func (f *Fleet) forgetNode(n *node) {
	report := decide.Facts{}
	if connection := n.connection; n.Machine != nil && connection.IsOpen() {
		report.Machine, report.Heard = n.Machine, n.Heard
		n.unwatch = context.AfterFunc(connection.Lifetime, func() { f.forgetReport(n, connection) })
	}
	n.Facts, n.write = report, write{}
	f.release(n)
	f.count(n, nil)
	f.config.Queue.Withdraw(f, n.name)
}

func (f *Fleet) forgetReport(n *node, connection rpc.Connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n.Node == nil && n.connection == connection && f.nodes[n.name] == n {
		n.Machine = nil
		f.dropIfIdle(n)
	}
}

func (f *Fleet) nodeNamed(name string) *node {
	n := f.nodes[name]
	if n == nil {
		n = &node{name: name}
		f.nodes[name] = n
	}
	return n
}

// dropIfIdle forgets a name with no Node, once it has no report that is still good.
func (f *Fleet) dropIfIdle(n *node) {
	if n.Node != nil {
		return
	}
	if left := time.Until(n.Heard.Add(decide.Silence)); n.Machine != nil && left > 0 {
		f.work.AddAfter(n.name, left)
		return
	}
	delete(f.nodes, n.name)
}

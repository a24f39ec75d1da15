package rpc

import "context"

// Caller is who made a call, as Kubernetes vouches for it.
type Caller struct {
	// User is the Kubernetes user name.
	User string
	// Node is the node that the caller's token is bound to, if any.
	Node string
}

type callerKey struct{}

// CallerNode returns the node named by the caller's token. Under --insecure nobody is
// authenticated. An authenticated caller with no node has the empty name, which matches no Node.
func CallerNode(ctx context.Context) (name string, authenticated bool) {
	caller, authenticated := ctx.Value(callerKey{}).(Caller)
	return caller.Node, authenticated
}

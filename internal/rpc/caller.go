package rpc

import (
	"context"
	"time"
)

// Caller is who made a call, as Kubernetes vouches for it.
type Caller struct {
	User   string
	Groups []string
	// Node is the node that the caller's token is bound to, if any.
	Node string
	// Expires is when the token does, or zero.
	Expires time.Time
}

// Reviewer asks Kubernetes about callers. Its errors are gRPC statuses: Unauthenticated or
// PermissionDenied for a refusal, and anything else for no answer.
type Reviewer interface {
	// Authenticate accepts a token made for the audience. The empty audience is the API server's own.
	Authenticate(ctx context.Context, token, audience string) (Caller, error)
	Authorize(ctx context.Context, caller Caller, permission Permission) error
}

// authenticatedCaller is a caller that the guard has let in.
type authenticatedCaller struct {
	Caller

	reviewer Reviewer
}

type callerKey struct{}

// CallerNode returns the node named by the caller's token. Under --insecure nobody is
// authenticated. An authenticated caller with no node has the empty name, which matches no Node.
func CallerNode(ctx context.Context) (name string, authenticated bool) {
	caller, authenticated := ctx.Value(callerKey{}).(authenticatedCaller)
	return caller.Node, authenticated
}

// Require asks for a permission that only some requests to a method need. Under --insecure everybody has it.
func Require(ctx context.Context, permission Permission) error {
	if caller, authenticated := ctx.Value(callerKey{}).(authenticatedCaller); authenticated {
		return caller.reviewer.Authorize(ctx, caller.Caller, permission)
	}
	return nil
}

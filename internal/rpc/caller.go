package rpc

import (
	"context"
	"time"
)

// Caller is the identity of a client, as the API server confirmed it.
type Caller struct {
	User   string
	Groups []string
	// Node is the node that the caller's token is bound to, if any.
	Node string
	// Expires is when the token expires, or zero if that is not known.
	Expires time.Time
}

// Reviewer asks the API server about callers. Its errors are gRPC statuses. Unauthenticated and PermissionDenied mean
// that the caller was refused, and any other code means that the review could not be made.
type Reviewer interface {
	// Authenticate accepts a token made for the audience. The empty audience is the API server's own.
	Authenticate(ctx context.Context, token, audience string) (Caller, error)
	Authorize(ctx context.Context, caller Caller, permission Permission) error
}

// authenticatedCaller is stored in the context of a call that the authorizer has allowed.
type authenticatedCaller struct {
	Caller

	reviewer Reviewer
}

type callerKey struct{}

// CallerNode returns the node that the caller's token is bound to. Under --insecure, authenticated is false. If the
// token is bound to no node, the name is empty, which matches no Node.
func CallerNode(ctx context.Context) (name string, authenticated bool) {
	caller, authenticated := ctx.Value(callerKey{}).(authenticatedCaller)
	return caller.Node, authenticated
}

// Require checks that the caller has an additional permission, which only some requests to a method need. Under
// --insecure it always succeeds.
func Require(ctx context.Context, permission Permission) error {
	if caller, authenticated := ctx.Value(callerKey{}).(authenticatedCaller); authenticated {
		return caller.reviewer.Authorize(ctx, caller.Caller, permission)
	}
	return nil
}

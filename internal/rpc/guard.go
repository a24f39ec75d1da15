package rpc

import (
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// guard checks callers. With no reviewer it lets everybody in.
type guard struct {
	reviewer Reviewer
	audience string
}

// pass is a token presented for one purpose.
type pass struct {
	token, audience string
	permission      Permission
}

func (g guard) review(ctx context.Context, p pass) (Caller, error) {
	caller, err := g.reviewer.Authenticate(ctx, p.token, p.audience)
	if err == nil && p.permission != (Permission{}) {
		err = g.reviewer.Authorize(ctx, caller, p.permission)
	}
	return caller, err
}

// passFor returns nil where the method needs none.
func (g guard) passFor(ctx context.Context, method string) (*pass, error) {
	access, known := AccessTo(method)
	switch {
	case g.reviewer == nil || access.Public:
		return nil, nil
	case !known:
		return nil, status.Errorf(codes.PermissionDenied, "no permission covers the method %q", method)
	}
	token, err := auth.AuthFromMD(ctx, "bearer")
	if err != nil || token == "" {
		return nil, status.Errorf(codes.Unauthenticated, "no token: send a bearer token with the audience %s", g.audience)
	}
	return &pass{token: token, audience: g.audience, permission: access.Permission}, nil
}

func (g guard) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	p, err := g.passFor(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	if p == nil {
		return handler(ctx, request)
	}
	caller, err := g.review(ctx, *p)
	if err != nil {
		return nil, err
	}
	return handler(context.WithValue(ctx, checkedKey{}, checked{caller, g.reviewer}), request)
}

func (g guard) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	p, err := g.passFor(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	if p == nil {
		return handler(service, stream)
	}
	caller, err := g.review(stream.Context(), *p)
	if err != nil {
		return err
	}
	ctx, revoke := context.WithCancelCause(context.WithValue(stream.Context(), checkedKey{}, checked{caller, g.reviewer}))
	defer revoke(nil)
	guarded := &guardedStream{ServerStream: stream, ctx: ctx, revoke: revoke}
	g.checkAgain(guarded, *p, caller.Expires)

	err = handler(service, guarded)
	if refusal := guarded.refusal(); refusal != nil {
		return refusal
	}
	return err
}

// http guards a path as Kubernetes' own components do, so a scraper's usual token and role work.
func (g guard) http(path string, next http.Handler) http.Handler {
	if g.reviewer == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if token == "" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		_, err := g.review(r.Context(), pass{token: token, permission: Permission{Verb: "get", Path: path}})
		switch answer := status.Convert(err); answer.Code() {
		case codes.OK:
			next.ServeHTTP(w, r)
		case codes.Unauthenticated:
			http.Error(w, answer.Message(), http.StatusUnauthorized)
		case codes.PermissionDenied:
			http.Error(w, answer.Message(), http.StatusForbidden)
		default:
			http.Error(w, answer.Message(), http.StatusServiceUnavailable)
		}
	})
}

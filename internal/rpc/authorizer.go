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

// authorizer authenticates callers and checks their permissions. If it has no reviewer, as under --insecure, it allows
// every call.
type authorizer struct {
	reviewer Reviewer
	audience string
}

// accessRequest is a caller's token, with the audience and the permission that it must have.
type accessRequest struct {
	token, audience string
	permission      Permission
}

func (a authorizer) review(ctx context.Context, asked accessRequest) (Caller, error) {
	caller, err := a.reviewer.Authenticate(ctx, asked.token, asked.audience)
	if err == nil && asked.permission != (Permission{}) {
		err = a.reviewer.Authorize(ctx, caller, asked.permission)
	}
	return caller, err
}

// accessRequestFor returns what to check before a call to a method. It returns nil if there is nothing to check.
func (a authorizer) accessRequestFor(ctx context.Context, method string) (*accessRequest, error) {
	access, known := AccessTo(method)
	switch {
	case a.reviewer == nil || access.Public:
		return nil, nil
	case !known:
		return nil, status.Errorf(codes.PermissionDenied, "no permission covers the method %q", method)
	}
	token, err := auth.AuthFromMD(ctx, "bearer")
	if err != nil || token == "" {
		return nil, status.Errorf(codes.Unauthenticated, "no token: send a bearer token with the audience %s", a.audience)
	}
	return &accessRequest{token: token, audience: a.audience, permission: access.Permission}, nil
}

func (a authorizer) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	asked, err := a.accessRequestFor(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	if asked == nil {
		return handler(ctx, request)
	}
	caller, err := a.review(ctx, *asked)
	if err != nil {
		return nil, err
	}
	return handler(context.WithValue(ctx, callerKey{}, authenticatedCaller{caller, a.reviewer}), request)
}

func (a authorizer) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	asked, err := a.accessRequestFor(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	if asked == nil {
		return handler(service, stream)
	}
	caller, err := a.review(stream.Context(), *asked)
	if err != nil {
		return err
	}
	ctx, revoke := context.WithCancelCause(context.WithValue(stream.Context(), callerKey{}, authenticatedCaller{caller, a.reviewer}))
	defer revoke(nil)
	revocable := &revocableStream{ServerStream: stream, ctx: ctx, revoke: revoke}
	a.scheduleRecheck(revocable, *asked, caller.Expires)

	err = handler(service, revocable)
	if refusal := revocable.refusal(); refusal != nil {
		return refusal
	}
	return err
}

// http protects an HTTP path in the way that Kubernetes' own components do, so a scraper's usual token and role work.
func (a authorizer) http(path string, next http.Handler) http.Handler {
	if a.reviewer == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if token == "" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		_, err := a.review(r.Context(), accessRequest{token: token, permission: Permission{Verb: "get", Path: path}})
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

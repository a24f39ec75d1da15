package rpc

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// recheckInterval is the longest that a stream goes between reviews.
const recheckInterval = 10 * time.Minute

// scheduleRecheck reviews a stream's token and permission at intervals, and revokes the stream if they are refused. If
// the API server cannot be reached, the stream continues until its token expires. It uses a timer, because a goroutine
// for each of 5,000 streams would cost too much memory.
func (a authorizer) scheduleRecheck(stream *revocableStream, asked accessRequest, expires time.Time) {
	wait := recheckInterval - rand.N(recheckInterval/4)
	if !expires.IsZero() {
		wait = min(wait, time.Until(expires))
	}
	armed := make(chan func() bool, 1)
	timer := time.AfterFunc(wait, func() {
		(<-armed)()
		if !expires.IsZero() && !time.Now().Before(expires) {
			stream.revoke(status.Error(codes.Unauthenticated, "the token has expired"))
		} else if _, err := a.review(stream.ctx, asked); isRefusal(err) {
			stream.revoke(err)
		} else {
			a.scheduleRecheck(stream, asked, expires)
		}
	})
	armed <- context.AfterFunc(stream.ctx, func() { timer.Stop() })
}

func isRefusal(err error) bool {
	code := status.Code(err)
	return code == codes.Unauthenticated || code == codes.PermissionDenied
}

// revocableStream is a server stream that neither sends nor receives once it has been revoked.
type revocableStream struct {
	grpc.ServerStream

	ctx    context.Context
	revoke context.CancelCauseFunc
}

func (s *revocableStream) Context() context.Context { return s.ctx }

func (s *revocableStream) refusal() error {
	if cause := context.Cause(s.ctx); isRefusal(cause) {
		return cause
	}
	return nil
}

func (s *revocableStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.refusal()
}

func (s *revocableStream) SendMsg(message any) error {
	if err := s.refusal(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

package trust

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

const nodeNameClaim = "authentication.kubernetes.io/node-name"

// Creator is a client for TokenReviews or SubjectAccessReviews.
type Creator[Review any] interface {
	Create(context.Context, *Review, metav1.CreateOptions) (*Review, error)
}

// Reviewer implements rpc.Reviewer with TokenReview and SubjectAccessReview, and remembers the answers.
type Reviewer struct {
	tokens Creator[authenticationv1.TokenReview]
	access Creator[authorizationv1.SubjectAccessReview]

	callers   *reviewCache[rpc.Caller]
	decisions *reviewCache[struct{}]
}

// NewReviewer returns a Reviewer that remembers nothing yet.
func NewReviewer(tokens Creator[authenticationv1.TokenReview], access Creator[authorizationv1.SubjectAccessReview]) *Reviewer {
	return &Reviewer{tokens: tokens, access: access, callers: newReviewCache[rpc.Caller](), decisions: newReviewCache[struct{}]()}
}

// Authenticate implements rpc.Reviewer.
func (r *Reviewer) Authenticate(ctx context.Context, token, audience string) (rpc.Caller, error) {
	// The expiry is checked here because the API server accepts a token for a minute past it, and a cached result would
	// extend that further.
	expires := expiryOf(token)
	if !expires.IsZero() && !time.Now().Before(expires) {
		return rpc.Caller{}, status.Error(codes.Unauthenticated, "the token has expired")
	}
	digest := sha256.Sum256([]byte(token))
	return r.callers.get(ctx, string(digest[:])+audience, func(ctx context.Context) (rpc.Caller, error) {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		if audience != "" {
			review.Spec.Audiences = []string{audience}
		}
		review, err := r.tokens.Create(ctx, review, metav1.CreateOptions{})
		switch {
		case err != nil:
			return rpc.Caller{}, status.Errorf(codes.Unavailable, "reviewing the token: %v", err)
		case !review.Status.Authenticated:
			return rpc.Caller{}, status.Errorf(codes.Unauthenticated, "the token is not valid: %s", review.Status.Error)
		case audience != "" && !slices.Contains(review.Status.Audiences, audience):
			return rpc.Caller{}, status.Errorf(codes.Unauthenticated, "the token is not for the audience %s", audience)
		}
		user := review.Status.User
		caller := rpc.Caller{User: user.Username, Groups: user.Groups, Expires: expires}
		if nodes := user.Extra[nodeNameClaim]; len(nodes) == 1 {
			caller.Node = nodes[0]
		}
		return caller, nil
	})
}

// Authorize implements rpc.Reviewer. The review names only the user and its groups, which is all that RBAC looks at, so
// one cached result serves every probe.
func (r *Reviewer) Authorize(ctx context.Context, caller rpc.Caller, permission rpc.Permission) error {
	key := fmt.Sprintf("%q %q %s", caller.User, caller.Groups, permission)
	_, err := r.decisions.get(ctx, key, func(ctx context.Context) (none struct{}, err error) {
		spec := authorizationv1.SubjectAccessReviewSpec{User: caller.User, Groups: caller.Groups}
		if permission.Path != "" {
			spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: permission.Verb, Path: permission.Path}
		} else {
			spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: permission.Verb, Group: rpc.Group, Resource: permission.Resource}
		}
		review, err := r.access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		switch {
		case err != nil:
			return none, status.Errorf(codes.Unavailable, "reviewing access: %v", err)
		case !review.Status.Allowed:
			return none, status.Errorf(codes.PermissionDenied, "%s may not %s", caller.User, permission)
		}
		return none, nil
	})
	return err
}

// expiryOf reads a JWT's expiry, or returns zero. The signature is not verified, so the result may only be used to
// shorten what the API server grants.
func expiryOf(token string) time.Time {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct{ Exp int64 }
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(claims.Exp, 0)
}

package trust_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
)

// endpoint answers reviews after a millisecond, and counts them.
type endpoint[Review any] struct {
	reviewResult func(*Review) error

	mu                 sync.Mutex
	total, now, atOnce int
}

func (e *endpoint[Review]) Create(_ context.Context, review *Review, _ metav1.CreateOptions) (*Review, error) {
	e.mu.Lock()
	e.total++
	e.now++
	e.atOnce = max(e.atOnce, e.now)
	e.mu.Unlock()
	time.Sleep(time.Millisecond)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.now--
	return review, e.reviewResult(review)
}

type (
	tokenEndpoint  = endpoint[authenticationv1.TokenReview]
	accessEndpoint = endpoint[authorizationv1.SubjectAccessReview]
)

// acceptAll vouches for any token, and for the planner's audience alone.
func acceptAll(review *authenticationv1.TokenReview) error {
	review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, Audiences: []string{rpc.Planner.Name}, User: authenticationv1.UserInfo{
		Username: "probe",
		Extra:    map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/node-name": {review.Spec.Token}},
	}}
	return nil
}

func TestAFleetThatReconnectsCostsOneReviewForEachToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := &tokenEndpoint{reviewResult: acceptAll}
		access := &accessEndpoint{reviewResult: func(review *authorizationv1.SubjectAccessReview) error {
			review.Status.Allowed = true
			return nil
		}}
		reviewer := trust.NewReviewer(tokens, access)
		for range 3 {
			var probes sync.WaitGroup
			for i := range 5000 {
				probes.Go(func() {
					node := fmt.Sprint("node-", i)
					caller, err := reviewer.Authenticate(t.Context(), node, rpc.Planner.Name)
					assert.Equal(t, node, caller.Node)
					assert.NoError(t, errors.Join(err, reviewer.Authorize(t.Context(), caller, rpc.Permission{Verb: "create", Resource: "inventories"})))
				})
			}
			probes.Wait()
		}
		assert.Equal(t, 5000, tokens.total)
		assert.Equal(t, 16, tokens.atOnce)
		assert.Equal(t, 1, access.total)
	})
}

func TestHowLongReviewsAreCached(t *testing.T) {
	for name, test := range map[string]struct {
		reviewResult func(*authenticationv1.TokenReview) error
		code         codes.Code
		life         time.Duration
	}{
		"a grant lasts five minutes":  {acceptAll, codes.OK, 5 * time.Minute},
		"a refusal lasts ten seconds": {func(*authenticationv1.TokenReview) error { return nil }, codes.Unauthenticated, 10 * time.Second},
		"an error is not remembered":  {func(*authenticationv1.TokenReview) error { return errors.New("down") }, codes.Unavailable, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tokens := &tokenEndpoint{reviewResult: test.reviewResult}
				reviewer := trust.NewReviewer(tokens, nil)
				reviewsAfter := func(wait time.Duration) int {
					time.Sleep(wait)
					_, err := reviewer.Authenticate(t.Context(), "a", rpc.Planner.Name)
					assert.Equal(t, test.code, status.Code(err))
					return tokens.total
				}
				assert.Equal(t, 1, reviewsAfter(0))
				if test.life > 0 {
					assert.Equal(t, 1, reviewsAfter(test.life-time.Second))
				}
				assert.Equal(t, 2, reviewsAfter(2*time.Second))
			})
		})
	}
}

func TestACachedReviewAllowsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reviewer := trust.NewReviewer(&tokenEndpoint{reviewResult: acceptAll}, nil)
		claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Minute).Unix())
		token := "header." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"
		_, err := reviewer.Authenticate(t.Context(), token, rpc.Planner.Name)
		require.NoError(t, err)

		_, err = reviewer.Authenticate(t.Context(), token, rpc.Executor.Name)
		require.EqualError(t, err, "rpc error: code = Unauthenticated desc = the token is not for the audience nodemuster-executor")

		time.Sleep(time.Minute)
		_, err = reviewer.Authenticate(t.Context(), token, rpc.Planner.Name)
		require.EqualError(t, err, "rpc error: code = Unauthenticated desc = the token has expired")
	})
}

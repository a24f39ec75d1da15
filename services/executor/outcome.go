package executor

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// outcomeError is an error that states its own outcome. That outcome is never uncertain.
type outcomeError struct {
	outcome pb.Outcome
	message string
}

func (e outcomeError) Error() string { return e.message }

var (
	errUnchanged = outcomeError{outcome: pb.Outcome_OUTCOME_UNCHANGED}
	errGone      = outcomeError{pb.Outcome_OUTCOME_GONE, "the object no longer exists"}
)

func stale(format string, args ...any) error {
	return outcomeError{pb.Outcome_OUTCOME_STALE, fmt.Sprintf(format, args...)}
}

// errInUse is wrapped by the error of a delete that was abandoned because the volume is still in use.
var errInUse = stale("the volume is in use")

func refused(format string, args ...any) error {
	return outcomeError{pb.Outcome_OUTCOME_REFUSED, fmt.Sprintf(format, args...)}
}

// resultOf turns an action's error into its outcome. No other code does that.
func resultOf(version string, err error) *pb.ApplyResponse {
	if err == nil {
		return &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: version}
	}
	result := &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED, ResourceVersion: version, Message: kube.Text(err.Error())}
	if known, ok := errors.AsType[outcomeError](err); ok {
		result.Outcome, result.InUse = known.outcome, errors.Is(err, errInUse)
		return result
	}
	var code int32
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code = answer.Status().Code
	}
	switch code {
	case http.StatusNotFound:
		result.Outcome = pb.Outcome_OUTCOME_GONE
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		result.Outcome = pb.Outcome_OUTCOME_REFUSED
	case http.StatusConflict, http.StatusTooManyRequests:
		// The server rejected the request, so the write was certainly not applied.
	default:
		result.Uncertain = true
	}
	return result
}

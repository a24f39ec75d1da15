package executor

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// ending is an error that names its own outcome. Nothing is left in doubt by one.
type ending struct {
	outcome pb.Outcome
	message string
}

func (e ending) Error() string { return e.message }

var (
	errUnchanged = ending{outcome: pb.Outcome_OUTCOME_UNCHANGED}
	errGone      = ending{pb.Outcome_OUTCOME_GONE, "the object no longer exists"}
)

func stale(format string, args ...any) error {
	return ending{pb.Outcome_OUTCOME_STALE, fmt.Sprintf(format, args...)}
}

// errInUse is wrapped by the stale ending of a delete whose volume turned out to be alive.
var errInUse = stale("the volume is in use")

func refused(format string, args ...any) error {
	return ending{pb.Outcome_OUTCOME_REFUSED, fmt.Sprintf(format, args...)}
}

// resultOf is the one place where errors become outcomes.
func resultOf(version string, err error) *pb.ApplyResponse {
	if err == nil {
		return &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: version}
	}
	result := &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED, ResourceVersion: version, Message: kube.Text(err.Error())}
	if ended, ok := errors.AsType[ending](err); ok {
		result.Outcome, result.InUse = ended.outcome, errors.Is(err, errInUse)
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
		// The server turned the write away, so it surely did not land.
	default:
		result.Uncertain = true
	}
	return result
}

package executor

import (
	"context"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func (e *Executor) applyCleanup(context.Context, *pb.CleanupAction) (string, error) {
	return "", refused("this executor does not know that kind of action")
}

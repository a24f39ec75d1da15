// Package remote calls the planner for a command, and turns a failed call into a message that says what to do.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/flagvalue"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Planner holds the flags that say which planner to call, and makes the calls.
type Planner struct {
	connect.Options

	timeout time.Duration
}

// AddFlags registers the flags on the root command, so that they may come before a command's name, as they do in a shell
// alias.
func AddFlags(root *cobra.Command) *Planner {
	p := &Planner{}
	p.AddFlags(root.PersistentFlags())
	_ = root.RegisterFlagCompletionFunc("context", complete.From(func(context.Context, []string, string) []string { return p.Kubeconfig.Contexts() }))
	flagvalue.Duration(root.PersistentFlags(), &p.timeout, "timeout", time.Minute, "how long to wait for the planner")
	return p
}

// Call connects to the planner and runs use with a client, within --timeout. It turns a gRPC error into a one-line
// message for the user.
func (p *Planner) Call(ctx context.Context, use func(context.Context, pb.PlannerServiceClient) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	return p.call(ctx, use)
}

func (p *Planner) call(ctx context.Context, use func(context.Context, pb.PlannerServiceClient) error) error {
	conn, err := p.Dial(ctx)
	if err != nil {
		return p.dialError(err)
	}
	defer conn.Close()
	err = use(ctx, pb.NewPlannerServiceClient(conn))
	failure, isStatus := status.FromError(err)
	switch code := failure.Code(); {
	case err == nil || !isStatus:
		return err
	case (code == codes.Unavailable || code == codes.DeadlineExceeded) && conn.GetState() != connectivity.Ready:
		return p.unreachableError(failure.Message())
	case code == codes.DeadlineExceeded && ctx.Err() != nil:
		return p.slowError()
	case code == codes.Unimplemented && strings.HasPrefix(failure.Message(), "unknown method"):
		return errors.New("the planner is older than this muster, and cannot answer that; upgrade it")
	case code == codes.Unimplemented:
		return fmt.Errorf("what answers at %s is not a planner; check --planner", p.Planner)
	default:
		return errors.New(failure.Message())
	}
}

func (p *Planner) slowError() error {
	return fmt.Errorf("the planner did not answer within %s; --timeout allows it longer", p.timeout)
}

// dialError explains a failure to find the planner, or the credentials for it, in the cluster.
func (p *Planner) dialError(err error) error {
	switch request, unanswered := errors.AsType[*url.Error](err); {
	case p.Planner != "" && !p.Insecure && p.Token == nil:
		return fmt.Errorf("calling the planner at %s takes --insecure or --token-file, as the cluster gave no credentials (%w)", p.Planner, err)
	case unanswered:
		return fmt.Errorf("cannot reach the API server to find the planner (%w); check your kubeconfig, or pass --planner", request.Err)
	default:
		return err
	}
}

// unreachableError explains a failure to connect. Of the nested causes in a gRPC error it keeps only
// the last, such as "connection refused".
func (p *Planner) unreachableError(message string) error {
	if _, fault, refused := strings.Cut(message, "x509: "); refused {
		fault, _, _ = strings.Cut(fault, " (possibly")
		return fmt.Errorf("the planner is not trusted (%s); check --ca-file or, if its authority was just replaced, wait until its pods have restarted", strings.Trim(fault, `"`))
	}
	cause := strings.TrimSpace(strings.Trim(message[strings.LastIndex(message, ": ")+1:], ` "`))
	if p.Planner == "" {
		return fmt.Errorf("cannot reach the installed planner (%s); check that its pods are ready, or pass --planner", cause)
	}
	return fmt.Errorf("cannot reach a planner at %s (%s); check that it is running, and --planner and --insecure", p.Planner, cause)
}

// Node returns what the planner knows of one node. The name may start with "node/", as kubectl prints it.
func (p *Planner) Node(ctx context.Context, name string) (node *pb.GetNodeResponse, err error) {
	err = p.Call(ctx, func(ctx context.Context, client pb.PlannerServiceClient) error {
		node, err = client.GetNode(ctx, &pb.GetNodeRequest{Name: strings.TrimPrefix(name, "node/")})
		return err
	})
	return node, err
}

// CompleteNode is the complete.Source of the nodes that the planner knows.
func (p *Planner) CompleteNode(ctx context.Context, _ []string, _ string) (names []string) {
	listing, _ := p.List(ctx, &pb.ListNodesRequest{View: pb.View_VIEW_BASIC})
	for _, node := range listing.GetNodes() {
		names = append(names, node.GetName())
	}
	return names
}

package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/labels"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/expr"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// shortSourceBytes is the length up to which an expression is sure to compile in a few milliseconds.
const shortSourceBytes = 256

// filter is a request's label selector and expression. It also counts the nodes that they exclude.
type filter struct {
	selector labels.Selector
	// field is the name of the request's field that holds the expression, for error messages. program is nil if that
	// field is empty.
	field   string
	program *expr.Program
	inTurn  func(context.Context) func(evaluate func())

	pace    expr.Pace
	leftOut *pb.LeftOut
}

// newFilter waits until the query may run. It counts as running until ctx ends.
func (s *Server) newFilter(ctx context.Context, selector, field, source string) (*filter, error) {
	if !s.config.Nodes.Synced() {
		return nil, errNotSynced
	}
	if len(selector) > expr.MaxSourceBytes {
		return nil, status.Errorf(codes.InvalidArgument, "the label selector is %d bytes long; the limit is %d", len(selector), expr.MaxSourceBytes)
	}
	if err := s.admitQuery(ctx); err != nil {
		return nil, err
	}
	f := &filter{field: field, inTurn: s.config.Nodes.InTurn, leftOut: &pb.LeftOut{}}
	var err error
	if f.selector, err = labels.Parse(selector); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "label selector: %v", err)
	}
	if strings.TrimSpace(source) == "" {
		return f, nil
	}
	if known, found := s.programs.Get(source); found {
		f.program = known.(*expr.Program)
		return f, nil
	}
	compile := func() { f.program, err = expr.Compile(source, expr.NodeScope, expr.Bool) }
	if len(source) <= shortSourceBytes {
		compile()
	} else if f.inTurn(ctx)(compile); ctx.Err() != nil {
		return nil, asStatus(ctx, ctx.Err(), codes.Canceled)
	}
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "%s: %v", field, err)
	}
	s.programs.Add(source, f.program)
	return f, nil
}

// matches reports whether a node passes both the selector and the expression.
func (f *filter) matches(ctx context.Context, view *nodecontroller.View, now time.Time) (bool, error) {
	if !f.selects(view) {
		return false, nil
	}
	return f.satisfiesExpression(ctx, view, now)
}

func (f *filter) selects(view *nodecontroller.View) bool {
	selected := f.selector.Matches(labels.Set(view.Node.GetLabels()))
	if !selected {
		f.leftOut.NotSelected++
	}
	return selected
}

// satisfiesExpression evaluates the expression on a node. If the expression fails, the node is excluded and counted, so
// that one odd node cannot fail the whole query. It returns an error only if the expression passes its cost limit or
// the call has ended.
func (f *filter) satisfiesExpression(ctx context.Context, view *nodecontroller.View, now time.Time) (bool, error) {
	if f.program == nil {
		return true, nil
	}
	if err := ctx.Err(); err != nil {
		return false, asStatus(ctx, err, codes.Canceled)
	}
	if (f.program.ReadsHardware() || f.program.ReadsFeatures()) && view.WhyUnknown(now) != "" {
		f.leftOut.Unknown++
		return false, nil
	}
	var variable *pb.NodeVariable
	input := expr.Input{Node: func() *pb.NodeVariable {
		if variable == nil {
			variable = view.Node.Variable(view.Node.GetLabels())
		}
		return variable
	}}
	if f.program.ReadsHardware() {
		hardware := view.Hardware(now)
		input.Machine, input.Compared = hardware.Machine, hardware.Compared
	}
	if f.program.ReadsFeatures() {
		input.Features = node.MergeFeatures(slices.Concat(view.Machine.FeatureFiles, view.NodeFeatures))
	}
	f.pace.Allowance, f.pace.Slow = queryAllowance, f.inTurn(ctx)
	input.Pace = &f.pace
	holds, err := f.program.Bool(&input)
	switch {
	case errors.Is(err, expr.ErrDeferred):
		return false, asStatus(ctx, ctx.Err(), codes.Canceled)
	case errors.Is(err, expr.ErrTooCostly):
		return false, status.Errorf(codes.InvalidArgument, "%s: on node %s, %v", f.field, view.Node.GetName(), err)
	case errors.Is(err, expr.ErrUnknown):
		f.leftOut.Unknown++
	case err != nil:
		if f.leftOut.Failed++; f.leftOut.GetFirstFailure() == "" {
			f.leftOut.FirstFailure = fmt.Sprintf("%s: %.500s", view.Node.GetName(), err)
		}
	case !holds:
		f.leftOut.NotMatching++
	}
	return holds, nil
}

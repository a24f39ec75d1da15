package query

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// FuzzQueries reads any bytes as each kind of question. The answer may be no, but never a fault of the planner's.
func FuzzQueries(f *testing.F) {
	for _, seed := range []proto.Message{
		&pb.GetNodeRequest{Name: "a"},
		&pb.ListNodesRequest{LabelSelector: "block in (x)", Filter: "size(gpus) > 0", PageSize: 1, PageToken: "a"},
		&pb.ListNodesRequest{IncludeRules: true, View: pb.View_VIEW_BASIC},
		&pb.FindNodesRequest{Where: `gpus[0].nearest(nics)[0].driver == ""`, Count: 2, Same: "block"},
	} {
		encoded, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		run(t, func(t *testing.T, r *rig) {
			r.add(newNode("a", "block", "x"), server(2, true))
			r.add(newNode("b"), nil)
			r.start()
			ask := func(request proto.Message, call func() error) {
				if proto.Unmarshal(encoded, request) == nil {
					err := call()
					require.Contains(t, []codes.Code{codes.OK, codes.InvalidArgument, codes.NotFound}, status.Code(err), err)
				}
			}
			get, list, find, watch := &pb.GetNodeRequest{}, &pb.ListNodesRequest{}, &pb.FindNodesRequest{}, &pb.WatchNodesRequest{}
			ask(get, func() error { _, err := r.GetNode(t.Context(), get); return err })
			ask(list, func() error { _, err := r.ListNodes(t.Context(), list); return err })
			ask(find, func() error { _, err := r.FindNodes(t.Context(), find); return err })
			outliers := &pb.FindOutliersRequest{}
			ask(outliers, func() error { _, err := r.FindOutliers(t.Context(), outliers); return err })
			ask(watch, func() error {
				stream, err := r.WatchNodes(t.Context(), watch)
				if err == nil {
					_, err = stream.Recv()
				}
				return err
			})
		})
	})
}

package query

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestKnownPartsLeaveAPageItsRoom(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for i := range 9 {
			inventory := server(1, true)
			inventory.Host = &pb.Host{Kernel: &pb.Kernel{Config: map[string]string{fmt.Sprint("BUILD_", i%3): strings.Repeat("y", pageBytes*2/5)}}}
			r.add(newNode(fmt.Sprint(i)), inventory)
		}
		r.start()
		first, err := r.ListNodes(t.Context(), &pb.ListNodesRequest{})
		require.NoError(t, err)
		require.Equal(t, []string{"0", "1"}, names(first.GetNodes()))

		request := &pb.ListNodesRequest{PageToken: first.GetNextPageToken()}
		for _, part := range first.GetParts() {
			request.KnownParts = append(request.KnownParts, part.GetDigest())
		}
		second, err := r.ListNodes(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []string{"2", "3", "4", "5", "6", "7", "8"}, names(second.GetNodes()))
		require.Len(t, second.GetParts(), 1)
		assert.Contains(t, second.GetParts()[0].GetContent().GetHost().GetKernel().GetConfig(), "BUILD_2")

		_, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{KnownParts: [][]byte{{1}}})
		assertStatus(t, err, codes.InvalidArgument, "known_parts")
	})
}

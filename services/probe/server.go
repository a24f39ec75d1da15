package probe

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

// Register serves a feed as the ProbeService.
func Register(registrar grpc.ServiceRegistrar, feed *report.Feed) {
	nodemusterv1.RegisterProbeServiceServer(registrar, &server{feed: feed})
}

type server struct {
	nodemusterv1.UnimplementedProbeServiceServer

	feed *report.Feed
}

func (s *server) GetInventory(context.Context, *nodemusterv1.GetInventoryRequest) (*nodemusterv1.GetInventoryResponse, error) {
	inventory, _ := s.feed.Latest()
	return &nodemusterv1.GetInventoryResponse{Inventory: inventory}, nil
}

func (s *server) WatchInventory(_ *nodemusterv1.WatchInventoryRequest, stream nodemusterv1.ProbeService_WatchInventoryServer) error {
	for {
		inventory, changed := s.feed.Latest()
		if err := stream.Send(&nodemusterv1.WatchInventoryResponse{Inventory: inventory}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		}
	}
}

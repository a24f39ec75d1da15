// Command client asks the planner which nodes have eight GPUs, and which differ from others of their kind.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func main() {
	address := flag.String("planner", "127.0.0.1:9742", "the planner's address")
	caFile := flag.String("ca-file", "", "the planner's authority; leave it out for a planner that runs with --insecure")
	flag.Parse()
	if err := run(*address, *caFile); err != nil {
		log.Fatal(err)
	}
}

func run(address, caFile string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	transport := insecure.NewCredentials()
	if caFile != "" {
		// The certificate has this name, whatever address is dialled.
		if transport, err = credentials.NewClientTLSFromFile(caFile, "nodemuster-planner"); err != nil {
			return err
		}
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv("TOKEN"))
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	if err != nil {
		return err
	}
	defer conn.Close()
	return report(ctx, pb.NewPlannerServiceClient(conn))
}

func report(ctx context.Context, planner pb.PlannerServiceClient) error {
	found, err := planner.FindNodes(ctx, &pb.FindNodesRequest{Where: "size(gpus) == 8"})
	if err != nil {
		return err
	}
	for _, node := range found.GetNodes() {
		fmt.Printf("%s has eight of %q\n", node.GetName(), node.GetHardware().GetGpuModel())
	}

	compared, err := planner.FindOutliers(ctx, &pb.FindOutliersRequest{})
	if err != nil {
		return err
	}
	for _, group := range compared.GetGroups() {
		for _, node := range group.GetOutliers() {
			fmt.Printf("%s differs from the rest of %q\n", node.GetName(), group.GetName())
		}
	}
	return nil
}

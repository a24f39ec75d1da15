// Command extender is a kube-scheduler extender that places a pod by the hardware that it asks for.
// It is the worked example of a PlannerService client, and uses nothing of nodemuster but gen/.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9750", "where kube-scheduler calls; it is not authenticated, so keep it on loopback")
	planner := flag.String("planner", "nodemuster-planner.nodemuster.svc:9742", "the planner's address")
	caFile := flag.String("ca-file", "/etc/nodemuster/ca.crt", "the authority that vouches for the planner")
	tokenFile := flag.String("token-file", "/etc/nodemuster/token", "a service-account token for the audience nodemuster-planner")
	plaintext := flag.Bool("insecure", false, "call a planner that runs with --insecure")
	flag.Parse()

	options := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	if !*plaintext {
		transport, err := credentials.NewClientTLSFromFile(*caFile, "nodemuster-planner")
		if err != nil {
			log.Fatal(err)
		}
		options = []grpc.DialOption{grpc.WithTransportCredentials(transport), grpc.WithPerRPCCredentials(token(*tokenFile))}
	}
	conn, err := grpc.NewClient(*planner, options...)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *listen, Handler: extender{pb.NewPlannerServiceClient(conn)}.handler(), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// token is the path of a token. It is read for each call, since the kubelet renews it.
type token string

func (t token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	text, err := os.ReadFile(string(t))
	return map[string]string{"authorization": "Bearer " + strings.TrimSpace(string(text))}, err
}

func (token) RequireTransportSecurity() bool { return true }

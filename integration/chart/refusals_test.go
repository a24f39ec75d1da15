package chart

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// expiring signs a token again, with the test cluster's own key, because the API server issues none that lasts under 10 minutes.
func expiring(t *testing.T, c *testenv.Cluster, token string, at time.Time) string {
	t.Helper()
	encoding, parts := base64.RawURLEncoding, strings.Split(token, ".")
	claims, err := encoding.DecodeString(parts[1])
	require.NoError(t, err)
	claims = regexp.MustCompile(`"exp":\d+`).ReplaceAll(claims, fmt.Appendf(nil, `"exp":%d`, at.Unix()))
	signed := parts[0] + "." + encoding.EncodeToString(claims)

	key, err := keyutil.PrivateKeyFromFile(filepath.Join(c.Dir, "tokens.key"))
	require.NoError(t, err)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key.(*ecdsa.PrivateKey), digest[:])
	require.NoError(t, err)
	return signed + "." + encoding.EncodeToString(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

// call sends one message to a method of any shape, and returns how the call ended.
type call struct {
	service rpc.Service
	method  string
	request proto.Message
}

func (m call) with(t *testing.T, c *testenv.Cluster, address, token string) *status.Status {
	t.Helper()
	options := c.Credentials(m.service, testenv.ViewerAccount, "")
	options.Token = rpc.Fixed(token)
	conn, err := options.Dial(m.service, address)
	require.NoError(t, err)
	defer conn.Close()

	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, m.method)
	require.NoError(t, err)
	_ = stream.SendMsg(m.request) // RecvMsg has the reason.
	err = stream.CloseSend()
	for err == nil {
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return status.Convert(err)
}

func testRefusals(t *testing.T, c *testenv.Cluster) {
	c.CreateNodes(corev1.Node{}, "a", "b")
	servers := map[rpc.Service]*testenv.Service{rpc.Executor: c.StartExecutor(), rpc.Planner: c.StartPlanner("--warm-up=0")}
	require.NoError(t, servers[rpc.Planner].WaitReady(t.Context()))

	planner, executor := rpc.Planner.Name, rpc.Executor.Name
	report := call{rpc.Planner, pb.InventoryService_ReportInventory_FullMethodName, &pb.ReportInventoryRequest{NodeName: "a", Inventory: &pb.Inventory{}}}
	list := call{rpc.Planner, pb.PlannerService_ListNodes_FullMethodName, &pb.ListNodesRequest{}}
	apply := call{rpc.Executor, pb.ExecutorService_Apply_FullMethodName, &pb.ApplyRequest{}}
	probeOfA := c.Token("nodemuster-probe", planner, "a")

	for name, test := range map[string]struct {
		call    call
		token   string
		code    codes.Code
		message string
	}{
		"a probe reports for its node":    {report, probeOfA, codes.OK, ""},
		"a token with time left is good":  {report, expiring(t, c, probeOfA, time.Now().Add(time.Hour)), codes.OK, ""},
		"a viewer lists nodes":            {list, c.Token("nodemuster-viewer", planner, ""), codes.OK, ""},
		"the planner gets past the guard": {apply, c.Token("nodemuster-planner", executor, ""), codes.InvalidArgument, "actions: must contain at least 1"},

		"no token at the planner":      {list, "", codes.Unauthenticated, "no token"},
		"no token at the executor":     {apply, "", codes.Unauthenticated, "no token"},
		"a made-up token":              {list, "made-up", codes.Unauthenticated, "the token is not valid"},
		"an expired token":             {report, expiring(t, c, probeOfA, time.Now()), codes.Unauthenticated, "the token has expired"},
		"the other service's audience": {apply, c.Token("nodemuster-planner", planner, ""), codes.Unauthenticated, "is invalid for the target audiences"},
		"the API server's audience":    {list, c.Token("nodemuster-viewer", "", ""), codes.Unauthenticated, "is invalid for the target audiences"},
		"an administrator's own token": {list, c.Config.BearerToken, codes.Unauthenticated, "the token is not valid"},

		"node b reporting for node a":  {report, c.Token("nodemuster-probe", planner, "b"), codes.PermissionDenied, `reports for node "b", not "a"`},
		"a probe's token with no node": {report, c.Token("nodemuster-probe", planner, ""), codes.PermissionDenied, `reports for node "", not "a"`},
		"a viewer reporting":           {report, c.Token("nodemuster-viewer", planner, "a"), codes.PermissionDenied, "may not create inventories.rpc.nodemuster.io"},
		"a probe listing nodes":        {list, probeOfA, codes.PermissionDenied, "may not list nodes.rpc.nodemuster.io"},
		"a viewer applying":            {apply, c.Token("nodemuster-viewer", executor, ""), codes.PermissionDenied, "may not create actions.rpc.nodemuster.io"},
	} {
		t.Run(name, func(t *testing.T) {
			ended := test.call.with(t, c, servers[test.call.service].Address, test.token)
			assert.Equal(t, test.code, ended.Code(), ended.Message())
			assert.Contains(t, ended.Message(), test.message)
		})
	}
}

func testInsecureOffLoopback(t *testing.T, c *testenv.Cluster) {
	for _, program := range []string{"muster-probe", "muster-planner", "muster-executor"} {
		for _, flag := range []string{"--listen", "--metrics-listen"} {
			_, err := c.Exec(t.Context(), "", testenv.Binary(program), "--insecure", flag+"=0.0.0.0:0")
			assert.ErrorContains(t, err, "--insecure is refused: "+flag+`: "0.0.0.0:0" is not a loopback address`, program)
		}
	}
}

func testMetricsAreGuarded(t *testing.T, c *testenv.Cluster) {
	executor := c.StartExecutor()
	ca := c.Kubectl("get", "--namespace="+testenv.Namespace, "configmap/nodemuster-executor-ca", `--output=jsonpath={.data.ca\.crt}`)
	for _, test := range []struct {
		path, token string
		want        int
	}{
		{"/readyz", "", http.StatusOK},
		{"/metrics", "", http.StatusUnauthorized},
		{"/metrics", "made-up", http.StatusUnauthorized},
		{"/metrics", c.Token("nodemuster-viewer", "", ""), http.StatusForbidden},
		{"/metrics", c.Config.BearerToken, http.StatusOK},
		{"/debug/pprof/heap", "", http.StatusUnauthorized},
		{"/debug/pprof/heap", c.Token("nodemuster-viewer", "", ""), http.StatusForbidden},
		{"/debug/pprof/heap", c.Config.BearerToken, http.StatusOK},
	} {
		client, err := rest.HTTPClientFor(&rest.Config{
			BearerToken: test.token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca), ServerName: rpc.Executor.Name},
		})
		require.NoError(t, err)
		response, err := client.Get("https://" + executor.MetricsAddress + test.path)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, test.want, response.StatusCode, test.path)
	}
}

func testMusterAsAViewer(t *testing.T, c *testenv.Cluster) {
	c.CreateNodes(corev1.Node{}, "seen")
	planner := c.StartPlanner("--warm-up=0")
	require.NoError(t, planner.WaitReady(t.Context()))
	viewer := c.Impersonate("viewer")
	stranger := c.Impersonate("stranger")

	assert.Contains(t, c.Muster("nodes", "--kubeconfig="+viewer, "--planner="+planner.Address), "seen")

	_, err := c.Exec(t.Context(), "", testenv.Binary("muster"), "nodes", "--kubeconfig="+viewer)
	require.ErrorContains(t, err, "no planner is ready in the namespace nodemuster, of 0 there")
	_, err = c.Exec(t.Context(), "", testenv.Binary("muster"), "nodes", "--kubeconfig="+stranger, "--planner="+planner.Address)
	require.ErrorContains(t, err, `User "stranger" cannot get`)
}

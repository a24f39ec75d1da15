package eni_test

import (
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func TestTheEndpointFromTheEnvironmentIsUsed(t *testing.T) {
	// The environment names another region than the node's, which is in a Local Zone.
	fake := ec2fake.New(ec2fake.Config{Region: "us-west-2"})
	server := httptest.NewServer(fake)
	defer server.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	for _, variable := range append(fake.Environment(server.URL), "AWS_REGION=us-east-1") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	loaded, err := config.LoadDefaultConfig(t.Context())
	require.NoError(t, err)
	require.Equal(t, server.URL, aws.ToString(loaded.BaseEndpoint))

	var lost atomic.Bool
	fake.Inject(func(call ec2fake.Call) ec2fake.Fault {
		if call.Action == ec2fake.CreateNetworkInterface && !lost.Swap(true) {
			return ec2fake.LoseReply
		}
		return ec2fake.NoFault
	})
	node := fake.AddInstance("m5.large", fake.AddSubnet("us-west-2-lax-1a", "10.0.0.0/24"))
	request := requestFor(node, 1)
	request.Instance, err = eni.ParseProviderID(node.ProviderID())
	require.NoError(t, err)
	result, err := eni.New(loaded, eni.Options{}).Ensure(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, fake.AttachedTo(node.ID)[1].ID, result.Attached[0].ID)
	require.Equal(t, 2, fake.Count(ec2fake.CreateNetworkInterface, ""))
	require.Len(t, fake.Interfaces(), 2)
}

//go:build e2e

package e2e

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// serveDNS stands in for cluster DNS, whose image is not to hand. It answers for a Service with its
// ready endpoints, as for a headless one.
func serveDNS(t *testing.T, client kubernetes.Interface) {
	socket, err := net.ListenPacket("udp", nodeAddress+":53")
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, asker, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
				continue
			}
			if reply, err := answer(t.Context(), client, query).Pack(); err == nil {
				_, _ = socket.WriteTo(reply, asker)
			}
		}
	}()
}

func answer(ctx context.Context, client kubernetes.Interface, query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RCode: dnsmessage.RCodeNameError},
		Questions: query.Questions,
	}
	name, inCluster := strings.CutSuffix(question.Name.String(), ".svc.cluster.local.")
	service, namespace, qualified := strings.Cut(name, ".")
	if !inCluster || !qualified {
		return reply
	}
	found, err := client.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	if err != nil {
		reply.RCode = dnsmessage.RCodeServerFailure
		return reply
	}
	for _, slice := range found.Items {
		for _, endpoint := range slice.Endpoints {
			if !*endpoint.Conditions.Ready {
				continue
			}
			reply.RCode = dnsmessage.RCodeSuccess
			if question.Type == dnsmessage.TypeA {
				reply.Answers = append(reply.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(endpoint.Addresses[0]).As4()},
				})
			}
		}
	}
	return reply
}

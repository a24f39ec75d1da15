package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

// dialer returns a function that opens a tunnel to a ready planner. Its first call tries the given pods. Later ones look
// for ready pods again, so that gRPC can reconnect when a replica goes.
func (i *install) dialer(ready []string) func(context.Context, string) (net.Conn, error) {
	var dialed atomic.Bool
	return func(ctx context.Context, _ string) (_ net.Conn, err error) {
		pods := ready
		if dialed.Swap(true) {
			pods, err = i.readyPlanners(ctx)
		}
		for _, pod := range pods {
			conn, failure := i.forward(pod)
			if failure == nil {
				return conn, nil
			}
			err = errors.Join(err, fmt.Errorf("forwarding a port to %s: %w", pod, failure))
		}
		return nil, err
	}
}

func (i *install) readyPlanners(ctx context.Context) (names []string, err error) {
	pods, err := i.core.Pods(i.namespace).List(ctx, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/name=nodemuster,app.kubernetes.io/component=planner",
	})
	if err != nil {
		return nil, fmt.Errorf("listing the planners: %w", err)
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			names = append(names, pod.Name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no planner is ready in the namespace %s, of %d there", i.namespace, len(pods.Items))
	}
	return names, nil
}

// forward does what `kubectl port-forward` does, for one connection. It opens no local port, which other users of the
// machine could connect to.
func (i *install) forward(pod string) (net.Conn, error) {
	url := i.core.RESTClient().Post().Namespace(i.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, i.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(i.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	session, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(rpc.Planner.Port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return session.CreateStream(header)
	}
	// The kubelet forwards nothing until both streams of the pair are open.
	problems, problemsErr := open(corev1.StreamTypeError)
	data, dataErr := open(corev1.StreamTypeData)
	if err := errors.Join(problemsErr, dataErr); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	// gRPC needs a net.Conn with deadlines, which a stream lacks and a pipe has. When any of the copies ends, it closes
	// everything.
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = far.Close()
		_ = session.Close()
	}
	go relay(data, far)
	go relay(far, data)
	go relay(io.Discard, problems)
	return near, nil
}

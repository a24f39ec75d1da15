//go:build lab

package vm

import (
	"io"
	"net"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
)

// Dial connects to a port on the guest's loopback interface.
func (g *Guest) Dial(port int) (net.Conn, error) {
	var connection guest.Handle
	if err := g.call("Sockets.Dial", port, &connection); err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	go g.join(connection, theirs)
	return ours, nil
}

// Expose makes one of the test's servers reachable from the guest until the test ends, and returns its address there.
func (g *Guest) Expose(server string) string {
	g.t.Helper()
	var listening guest.Listening
	require.NoError(g.t, g.call("Sockets.Listen", guest.None{}, &listening))
	g.t.Cleanup(func() { assert.NoError(g.t, g.call("Sockets.StopListening", listening.Handle, nil)) })
	go func() {
		for {
			var connection guest.Handle
			if g.agent.Call("Sockets.Accept", listening.Handle, &connection) != nil {
				return
			}
			if conn, err := net.Dial("tcp", server); err == nil {
				go g.join(connection, conn)
			} else {
				_ = g.call("Sockets.Close", connection, nil)
			}
		}
	}()
	return listening.Address
}

// join copies between a connection in the guest and one on the host, until either ends.
func (g *Guest) join(connection guest.Handle, conn net.Conn) {
	go func() {
		_, _ = io.Copy(sender{g, connection}, conn)
		_ = g.call("Sockets.Close", connection, nil)
	}()
	defer conn.Close()
	for {
		var data []byte
		if g.agent.Call("Sockets.Read", connection, &data) != nil {
			return
		}
		if _, err := conn.Write(data); err != nil {
			return
		}
	}
}

// sender writes to a connection in the guest.
type sender struct {
	g          *Guest
	connection guest.Handle
}

func (s sender) Write(data []byte) (int, error) {
	if err := s.g.call("Sockets.Write", guest.Segment{Handle: s.connection, Data: data}, nil); err != nil {
		return 0, err
	}
	return len(data), nil
}

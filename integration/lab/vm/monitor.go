//go:build lab

package vm

import (
	"encoding/json"
	"fmt"
	"net"
	"time"
)

// monitor speaks QMP, qemu's control protocol. It is for one goroutine at a time.
type monitor struct {
	conn    net.Conn
	replies *json.Decoder
}

func newMonitor(conn net.Conn) *monitor { return &monitor{conn, json.NewDecoder(conn)} }

// execute runs a command, whose arguments are encoded as JSON.
func (m *monitor) execute(command string, arguments any) error {
	if err := m.conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if err := json.NewEncoder(m.conn).Encode(map[string]any{"execute": command, "arguments": arguments}); err != nil {
		return err
	}
	for { // The greeting and events come between the replies.
		var reply struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := m.replies.Decode(&reply); {
		case err != nil:
			return fmt.Errorf("qemu: %s: %w", command, err)
		case reply.Error != nil:
			return fmt.Errorf("qemu: %s: %s", command, reply.Error.Desc)
		case reply.Return != nil:
			return nil
		}
	}
}

//go:build lab

package guest

import "net"

// Sockets lets the host use TCP on the guest's loopback interface. It is the guest's only way out.
type Sockets struct {
	listeners   table[net.Listener]
	connections table[net.Conn]
}

// Listening identifies a listener.
type Listening struct {
	Handle  Handle
	Address string
}

// Segment is data for a connection.
type Segment struct {
	Handle Handle
	Data   []byte
}

// Listen listens on a free port.
func (s *Sockets) Listen(_ None, listening *Listening) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		*listening = Listening{s.listeners.add(listener), listener.Addr().String()}
	}
	return err
}

// Accept waits for a listener's next connection.
func (s *Sockets) Accept(listener Handle, connection *Handle) error {
	return s.listeners.with(listener, func(l net.Listener) error {
		conn, err := l.Accept()
		if err == nil {
			*connection = s.connections.add(conn)
		}
		return err
	})
}

// StopListening closes a listener.
func (s *Sockets) StopListening(listener Handle, _ *None) error {
	return s.listeners.with(listener, net.Listener.Close)
}

// Dial connects to a port.
func (s *Sockets) Dial(port int, connection *Handle) error {
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err == nil {
		*connection = s.connections.add(conn)
	}
	return err
}

// Read waits for data.
func (s *Sockets) Read(connection Handle, data *[]byte) error {
	return s.connections.with(connection, func(conn net.Conn) error {
		buffer := make([]byte, 16<<10)
		n, err := conn.Read(buffer)
		*data = buffer[:n]
		return err
	})
}

// Write sends data.
func (s *Sockets) Write(segment Segment, _ *None) error {
	return s.connections.with(segment.Handle, func(conn net.Conn) error {
		_, err := conn.Write(segment.Data)
		return err
	})
}

// Close closes a connection.
func (s *Sockets) Close(connection Handle, _ *None) error {
	return s.connections.with(connection, net.Conn.Close)
}

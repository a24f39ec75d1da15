package reconcile

import "time"

// DefaultWindow is the default number of actions in flight. It keeps an API server busy without building up a queue
// there, which would delay urgent patches and every other client.
const DefaultWindow = 16

const (
	// slowAfter is how long an action counts against the window. After that it counts as slow, so that a few slow nodes
	// do not hold back the others.
	slowAfter = 500 * time.Millisecond
	// slowLimit is how many more actions than the window may be in flight in all. It matters when the API server itself
	// is slow.
	slowLimit = 200
	// urgentAllowance is how far urgent actions may exceed the window and slowLimit.
	urgentAllowance = 32
)

// load counts the actions in flight.
type load struct {
	window       int
	recent, slow int
}

func (l load) hasRoom(priority Priority) bool {
	room := l.window
	if priority == Urgent {
		room += urgentAllowance
	}
	return l.recent < room && l.recent+l.slow < room+slowLimit
}

// shouldSend reports whether the window has enough room to start a batch. Under a backlog it waits until a quarter of
// the window is free, so that each call carries several actions.
func (l load) shouldSend(waiting int) bool { return l.window-l.recent >= min(waiting, l.window/4) }

package reconcile

import "time"

// DefaultWindow keeps an API server busy without building a queue in it, behind
// which an urgent patch and every other client would have to wait.
const DefaultWindow = 16

const (
	// slowAfter is when an action stops counting against the window, so that slow nodes hold back no other.
	slowAfter = 500 * time.Millisecond
	// slowLimit bounds such actions, for when it is the API server that is slow.
	slowLimit = 200
	// urgentAllowance is how far urgent actions may exceed both.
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

// shouldSend lets a little room gather under a backlog, so that a call carries several actions and not one.
func (l load) shouldSend(waiting int) bool { return l.window-l.recent >= min(waiting, l.window/4) }

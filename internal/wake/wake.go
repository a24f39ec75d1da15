// Package wake lets any number of goroutines tell one loop that it has work to do.
package wake

// Signal is a channel that holds at most one pending notification, so a burst of notifications wakes its receiver once.
type Signal chan struct{}

// NewSignal returns a Signal with no notification pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the receiver. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

package ec2fake

import (
	"slices"
	"time"
)

// history holds every state that a resource has had, so that a describe can show an old one.
type history[T any] struct{ versions []version[T] }

type version[T any] struct {
	since  time.Time
	value  T
	exists bool
}

func (h *history[T]) set(value T) {
	h.versions = append(h.versions, version[T]{time.Now(), value, true})
}

func (h *history[T]) remove() { h.versions = append(h.versions, version[T]{since: time.Now()}) }

// setAlways makes the value the only one that the resource has ever had.
func (h *history[T]) setAlways(value T) { h.versions = []version[T]{{value: value, exists: true}} }

// now returns the true state. A nil history is a resource that never existed.
func (h *history[T]) now() (value T, exists bool) {
	if h == nil {
		return value, false
	}
	last := h.versions[len(h.versions)-1]
	return last.value, last.exists
}

func (h *history[T]) at(moment time.Time) (value T, exists bool) {
	for _, v := range slices.Backward(h.versions) {
		if !v.since.After(moment) {
			return v.value, v.exists
		}
	}
	return value, false
}

func (f *Fake) lag() time.Duration { return time.Duration(f.random.Int64N(int64(f.config.Lag) + 1)) }

// staleMoment is the moment whose state a describe shows.
func (f *Fake) staleMoment() time.Time { return time.Now().Add(-f.lag()) }

// describedInterface returns an ENI as a describe shows it. Whatever a describe has shown, the writes know too.
func (f *Fake) describedInterface(id string) (Interface, bool) {
	n, exists := f.interfaces[id].at(f.staleMoment())
	if !exists || !f.known(id) {
		return Interface{}, false
	}
	if !f.known(n.Attachment.ID) {
		n.Attachment = Attachment{}
	}
	return n, true
}

func (f *Fake) known(id string) bool { return !time.Now().Before(f.knownFrom[id]) }

// Hide makes every action deny an ENI's existence for a while, as a long lag would.
func (f *Fake) Hide(id string, duration time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.knownFrom[id] = time.Now().Add(duration)
}

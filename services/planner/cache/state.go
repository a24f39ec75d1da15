package cache

import apierrors "k8s.io/apimachinery/pkg/api/errors"

// Phase says what the API server has answered about a collection.
type Phase int

// The phases.
const (
	// Pending means that there has been no answer yet.
	Pending Phase = iota
	// Synced means that the collection has been listed, and that its handler has seen every object.
	Synced
	// Missing means that the cluster does not serve the kind, usually because its CRD is not installed.
	Missing
	// Forbidden means that the planner may not read it.
	Forbidden
)

// State is the state of the watch on one collection. Its zero value is Pending.
type State struct {
	Phase Phase
	// Err is why the last attempt failed, if it did. An outage sets it and leaves the phase as it was.
	Err error
}

// After returns the state that follows an attempt to list the collection.
func (s State) After(err error) State {
	switch {
	case err == nil:
		return State{Phase: Synced}
	case apierrors.IsNotFound(err):
		return State{Missing, err}
	case apierrors.IsForbidden(err):
		return State{Forbidden, err}
	default:
		return State{s.Phase, err}
	}
}

// Answered reports whether the API server has given a definite answer: the collection is synced, missing or forbidden.
func (s State) Answered() bool { return s.Phase != Pending }

// Unavailable reports whether the collection cannot be read until someone installs a CRD or grants a right.
func (s State) Unavailable() bool { return s.Phase == Missing || s.Phase == Forbidden }

// Current reports whether the collection is synced, and nothing has failed since.
func (s State) Current() bool { return s.Phase == Synced && s.Err == nil }

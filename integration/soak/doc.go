// Package soak runs the real programs against a real API server, under churn and faults, for as long as
// -duration says. Its test carries the tag "soak"; `make soak` runs it.
package soak

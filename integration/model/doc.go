// Package model drives the real planner and executor through random histories, in memory and on a
// fake clock. An oracle that shares no code with them judges each write as it is applied.
//
// The tests run a seeded quick set. For a long run on fresh seeds:
//
//	go test ./integration/model -timeout 0 -rapid.seed 0 -rapid.checks 100000
//
// Goroutines race, so a seed gives the same steps but not always the same writes. A failure prints both.
package model

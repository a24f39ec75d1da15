// Package model drives the real planner and executor through random histories, in memory and on a
// fake clock. An oracle that shares no code with them judges each write as it is applied.
//
// There are three properties. The first mixes every kind of policy on three nodes, and judges guarantees 1 to 9. The second,
// in the fleet files, makes mistakes on seven nodes, which is enough to pass the limits, and judges guarantee 11. The third,
// in the health files, breaks drivers, ports and GPUs under one gate, and judges its taint and its Node condition.
//
// The tests run a seeded quick set. For a long run on fresh seeds:
//
//	go test ./integration/model -timeout 0 -rapid.seed 0 -rapid.checks 100000
//
// Goroutines race, so a seed gives the same steps but not always the same writes. A failure prints both.
package model

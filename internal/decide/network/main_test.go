package network

import (
	"flag"
	"testing"
)

// TestMain makes the property tests repeatable. Passing -rapid.seed still tries other cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

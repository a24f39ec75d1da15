//go:build lab

package lab

import (
	"context"
	"log"
	"path/filepath"
	"testing"

	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

var packages vm.Packages

func TestMain(m *testing.M) {
	var err error
	if packages, err = vm.Fetch(context.Background(), filepath.Join(testenv.Root(), ".cache", "lab", "packages")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// run runs a subtest on a guest that it shares with others.
func run(t *testing.T, machine *vm.Guest, name string, test func(*testing.T, *vm.Guest)) {
	t.Run(name, func(t *testing.T) { test(t, machine.For(t)) })
}

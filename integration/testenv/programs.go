package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Root returns the checkout's top folder: the nearest one, from the working folder up, that holds a go.mod.
var Root = sync.OnceValue(func() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
})

// Binary returns the path of one of the programs that `make build` writes.
func Binary(name string) string { return filepath.Join(Root(), "bin", name) }

// Find locates a control-plane program such as etcd, kubectl or helm: in $KUBEBUILDER_ASSETS, where
// `make control-plane` installs it, or on PATH. That order keeps a stray kubectl out of a matched set.
// An absolute path is returned as it is.
func Find(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	candidates := []string{filepath.Join(Root(), ".cache", "control-plane", "bin", name), name}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		candidates = append([]string{filepath.Join(assets, name)}, candidates...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not in $KUBEBUILDER_ASSETS or on PATH: run `make control-plane`", name)
}

package testenv

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kubectl runs kubectl as the administrator, and returns its standard output.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return c.output("kubectl", args...)
}

// Muster runs muster as the administrator, and returns its standard output.
func (c *Cluster) Muster(args ...string) string {
	c.t.Helper()
	return c.output(filepath.Join(c.Bin, "muster"), args...)
}

// Apply is `kubectl apply` on the given YAML.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	Check(c.t, c.TryApply(manifests))
}

// TryApply is like Apply, but returns the error.
func (c *Cluster) TryApply(manifests string) error {
	// Older kubectls take anything that starts with a brace for JSON.
	_, err := c.Exec(c.t.Context(), "---\n"+manifests, "kubectl", "apply", "--filename=-")
	return err
}

func (c *Cluster) output(program string, args ...string) string {
	c.t.Helper()
	stdout, err := c.Exec(c.t.Context(), "", program, args...)
	Check(c.t, err)
	return stdout
}

// Exec runs a program that Find locates to its end, with $KUBECONFIG set to this cluster. It is for
// commands that a test expects to fail, so it returns the error, which includes the standard error.
func (c *Cluster) Exec(ctx context.Context, stdin, program string, args ...string) (stdout string, err error) {
	if program, err = Find(program); err != nil {
		return "", err
	}
	var stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.Stdin, command.Stderr = c.environment(), strings.NewReader(stdin), &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(output), err
}

package testenv

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kubectl runs kubectl as the administrator, and returns its standard output. An error holds its standard error.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.Exec(ctx, "", "kubectl", args...)
}

// Apply is `kubectl apply` on the given YAML.
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	// Older kubectls take anything that starts with a brace for JSON.
	_, err := c.Exec(ctx, "---\n"+manifests, "kubectl", "apply", "--filename=-")
	return err
}

// Muster runs bin/muster as the administrator, like Kubectl.
func (c *Cluster) Muster(ctx context.Context, args ...string) (string, error) {
	return c.Exec(ctx, "", filepath.Join(c.Bin, "muster"), args...)
}

// Exec runs a program to its end, like Kubectl. It takes an absolute path, or a name for Find.
func (c *Cluster) Exec(ctx context.Context, stdin, program string, args ...string) (stdout string, err error) {
	if !filepath.IsAbs(program) {
		if program, err = Find(program); err != nil {
			return "", err
		}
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

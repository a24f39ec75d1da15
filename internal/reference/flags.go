package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func writeFlags(p *page) error {
	p.block("# Commands and flags")
	for _, program := range []string{"muster-probe", "muster-planner", "muster-executor", "muster-provisioner", "muster"} {
		if err := writeCommand(p, []string{program}); err != nil {
			return err
		}
	}
	return nil
}

// writeCommand writes a command's own help, and then that of each command that it lists.
func writeCommand(p *page, command []string) error {
	name, program := strings.Join(command, " "), filepath.Join("bin", command[0])
	help, err := exec.Command(program, slices.Concat(command[1:], []string{"--help"})...).Output()
	if err != nil {
		return fmt.Errorf("%s --help: %w", name, err)
	}
	p.block("## %s", name)
	p.block("```\n%s\n```", strings.TrimSpace(string(help)))

	// The subcommands come from shell completion, where cobra prints each as "name<tab>description".
	if !strings.Contains(string(help), name+" [command]") {
		return nil
	}
	offered, err := exec.Command(program, slices.Concat([]string{"__complete"}, command[1:], []string{""})...).Output()
	if err != nil {
		return fmt.Errorf("listing the commands of %s: %w", name, err)
	}
	for line := range strings.Lines(string(offered)) {
		if sub, _, described := strings.Cut(line, "\t"); described && sub != "help" && sub != "completion" {
			if err := writeCommand(p, slices.Concat(command, []string{sub})); err != nil {
				return err
			}
		}
	}
	return nil
}

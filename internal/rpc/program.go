package rpc

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set by the linker in release builds.
var version string

// Version is the release that this program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// Main runs a service's command, and exits with status 1 if it fails. It adds --log-level and
// --version, makes slog's default logger write JSON, and ends the command's context on SIGINT or SIGTERM.
func Main(command *cobra.Command) {
	var level slog.Level
	command.Flags().TextVar(&level, "log-level", slog.LevelInfo, "the least `level` logged: debug, info, warn or error")
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: &level})))
	command.Version = Version()
	command.Args = cobra.NoArgs
	command.SilenceUsage = true

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal then kills the process at once.
	if command.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

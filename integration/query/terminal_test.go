package query

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// terminal is a muster command whose standard input is a pseudo-terminal.
type terminal struct {
	*fixture

	command  *exec.Cmd
	keyboard *os.File
	printed  *bufio.Reader
}

func (f *fixture) startOnTerminal(args ...string) *terminal {
	f.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(f.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(f.t, err)
	stdin, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(f.t, err)
	defer stdin.Close()

	command := exec.CommandContext(f.t.Context(), testenv.Binary("muster"), args...)
	printed, err := command.StdoutPipe()
	require.NoError(f.t, err)
	command.Env, command.Stdin, command.Stderr = []string{"KUBECONFIG=" + f.Kubeconfig}, stdin, command.Stdout
	require.NoError(f.t, command.Start())
	return &terminal{fixture: f, command: command, keyboard: keyboard, printed: bufio.NewReader(printed)}
}

// awaitQuestion returns what the command printed before it asked.
func (s *terminal) awaitQuestion() (printed string) {
	s.t.Helper()
	for !strings.HasSuffix(printed, "Approve? [y/N] ") {
		word, err := s.printed.ReadString(' ')
		printed += word
		require.NoError(s.t, err, "it ended without asking: %s", printed)
	}
	return printed
}

// finish types some text, and returns the rest of what the command prints, and its exit code.
func (s *terminal) finish(typed string) (string, int) {
	s.t.Helper()
	if typed != "" {
		_, err := s.keyboard.WriteString(typed)
		require.NoError(s.t, err)
	}
	printed, err := io.ReadAll(s.printed)
	require.NoError(s.t, err)
	_ = s.command.Wait() // The caller checks the exit code.
	return string(printed), s.command.ProcessState.ExitCode()
}

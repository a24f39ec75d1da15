package testenv

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// T is the part of testing.TB that this package uses. Standalone provides one outside a test.
type T interface {
	require.TestingT
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
}

// Timeout is how long a test waits for something to happen before it fails.
const Timeout = time.Minute

// Eventually runs a check until it passes.
func Eventually(t T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Timeout, 25*time.Millisecond)
}

// Parallel calls do for each number from 0 up to count, with at most limit calls running at once.
func Parallel(t T, count, limit int, do func(i int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	Check(t, group.Wait())
}

// Check is like require.NoError, but reports only the error's text, which suits the demo's users too.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("%s", err.Error())
		t.FailNow()
	}
}

func tempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "nodemuster-")
	Check(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// Main is the body of a TestMain whose tests share what setUp starts.
func Main(m interface{ Run() int }, setUp func(T)) {
	if err := Standalone(context.Background(), func(t T) {
		setUp(t)
		if m.Run() != 0 {
			t.Errorf("some tests failed")
		}
	}); err != nil {
		log.Fatal(err)
	}
}

// Standalone runs a function as if it were a test, then runs its cleanups, and returns its failures.
// Failures that happen after the context has ended are ignored, because the interruption caused them.
func Standalone(ctx context.Context, run func(T)) error {
	t, done := &standalone{ctx: ctx}, make(chan struct{})
	go func() { // FailNow ends the goroutine that calls it.
		defer close(done)
		run(t)
	}()
	<-done
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.err
}

type standalone struct {
	ctx      context.Context
	cleanups []func()
	err      error
}

func (s *standalone) Helper()                         {}
func (s *standalone) FailNow()                        { runtime.Goexit() }
func (s *standalone) Failed() bool                    { return s.err != nil }
func (s *standalone) Context() context.Context        { return s.ctx }
func (s *standalone) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }
func (s *standalone) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *standalone) Errorf(format string, args ...any) {
	if s.ctx.Err() == nil {
		s.err = errors.Join(s.err, fmt.Errorf(format, args...))
	}
}

package report_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// captureLog returns a function that counts a text in what has been logged.
func captureLog(t *testing.T) func(text string) int {
	var log bytes.Buffer
	before := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return func(text string) int { return strings.Count(log.String(), text) }
}

// pass lets fake time go by, and everything that it sets off finish.
func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func boot(id string) *nodemusterv1.Inventory {
	return &nodemusterv1.Inventory{Complete: true, BootId: id}
}

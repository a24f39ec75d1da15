package ec2fake

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// Listen serves the fake on loopback until the test ends, and points the SDK of each program that the test starts at it.
// Those programs see neither the metadata service nor the user's own AWS variables and files.
func (f *Fake) Listen(tb testing.TB) {
	server := httptest.NewServer(f)
	tb.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			tb.Setenv(name, "")
		}
	}
	for _, variable := range f.Environment(server.URL) {
		name, value, _ := strings.Cut(variable, "=")
		tb.Setenv(name, value)
	}
}

// Package plan tests `muster plan` as a pull-request check, with the real binaries and a real API server.
package plan

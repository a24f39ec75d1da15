package remote

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFailedDialIsGivenByItsCause(t *testing.T) {
	const handshake = `connection error: desc = "transport: authentication handshake failed: tls: failed to verify certificate: `
	for message, want := range map[string]string{
		`connection error: desc = "transport: Error while dialing: dial tcp 127.0.0.1:1: connect: connection refused"`:                       "cannot reach the installed planner (connection refused);",
		handshake + `x509: certificate is valid for a, not b"`:                                                                               "not trusted (certificate is valid for a, not b);",
		handshake + `x509: certificate signed by unknown authority (possibly because of \"x509: ECDSA verification failure\" while trying)"`: "not trusted (certificate signed by unknown authority);",
	} {
		assert.ErrorContains(t, new(Planner).unreachableError(message), want)
	}
}

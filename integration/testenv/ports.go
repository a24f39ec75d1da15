package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var claims struct {
	sync.Mutex

	held []net.Listener
}

// FreeAddress returns a loopback address that stays free for this process to hand to a child, even
// across that child's restarts. The port lies below the kernel's range for outgoing connections, and
// an abstract socket named after it keeps test packages that run side by side from sharing it.
func FreeAddress() string {
	var failure error
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))
		claim, err := net.Listen("unix", "@nodemuster-test-"+address)
		if err != nil {
			failure = err
			continue
		}
		trial, err := net.Listen("tcp", address)
		if err != nil {
			failure = err
			_ = claim.Close()
			continue
		}
		_ = trial.Close()
		claims.Lock()
		claims.held = append(claims.held, claim)
		claims.Unlock()
		return address
	}
	panic(fmt.Sprint("no free port on loopback: ", failure))
}

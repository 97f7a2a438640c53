package pgtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// These ports lie below those that the system hands out, so nothing else is
// given one while its server is yet to start, or is down for a restart.
const (
	firstPort = 12000
	portCount = 18000
)

var (
	portOffset = rand.IntN(portCount) // keeps concurrent test binaries apart
	portsTried atomic.Int32
)

// FreeAddr finds a loopback host and port on which nothing listens, another one each time.
func FreeAddr() (string, error) {
	port, err := freePort()
	return loopback(port), err
}

func freePort() (port int, err error) {
	for range 100 {
		port = firstPort + (portOffset+int(portsTried.Add(1)))%portCount
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free loopback port: %w", err)
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

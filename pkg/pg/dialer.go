package pg

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	connectTimeout = 5 * time.Second

	// cancelGrace is how long the server has to answer a cancel request, before the query's socket
	// is given up or Close stops waiting.
	cancelGrace = time.Second
)

// keepAlive finds a dead path in ten seconds, also while a slow statement is awaited.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: time.Second, Count: 5}

// dialer opens the sockets of one connection: its own, and later those of its cancel requests.
type dialer struct {
	ctx       context.Context // of Connect
	cancels   *semaphore.Weighted
	connected atomic.Bool
	socket    *socket
	stop      func() bool
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (d *dialer) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return d.Dial(network, address)
}

func (d *dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	cancelling, release := d.connected.Load(), func() {}
	if cancelling {
		if !d.cancels.TryAcquire(1) {
			return nil, net.ErrClosed
		}
		release = sync.OnceFunc(func() { d.cancels.Release(1) })
	}
	raw, err := (&net.Dialer{Timeout: connectTimeout, KeepAliveConfig: keepAlive}).DialContext(ctx, network, address)
	if err != nil {
		release()
		return nil, err
	}
	s := newSocket(raw, release)
	if !cancelling {
		d.socket, d.stop = s, context.AfterFunc(d.ctx, s.drop)
	}
	return s, s.SetDeadline(time.Now().Add(connectTimeout))
}

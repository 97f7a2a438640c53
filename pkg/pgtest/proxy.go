package pgtest

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type fault int

const (
	healthy fault = iota
	silent
	cut
	losingReplies
)

// Proxy forwards loopback TCP connections, and breaks them on request in the
// ways that networks do. A fault lasts until Restore or the next fault.
type Proxy struct {
	target   string // the first
	listener net.Listener
	running  sync.WaitGroup

	startup, refusals atomic.Int32

	mu      sync.Mutex
	changed *sync.Cond
	fault   fault
	targets []string // of the next connections, in turn
	conns   map[net.Conn]struct{}
	traps   []string // each silences one connection
}

// NewProxy listens on a free loopback port and forwards to target, a host and port.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, fmt.Errorf("start a proxy: %w", err)
	}
	p := &Proxy{target: target, targets: []string{target}, listener: listener, conns: map[net.Conn]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// Addr is the host and port to use in place of the target's.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Reroute returns a URL of the target with the proxy's address in its place.
func (p *Proxy) Reroute(url string) string { return strings.Replace(url, p.target, p.Addr(), 1) }

// Retarget sends new connections to other targets in turn, as a virtual address or a balancer does. Older ones stay as they are.
func (p *Proxy) Retarget(targets ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets = targets
}

func (p *Proxy) nextTarget() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := p.targets[0]
	p.targets = slices.Concat(p.targets[1:], []string{next})
	return next
}

// Silence lets nothing through, not even a close, on old and new connections.
// As after a real partition, what was sent meanwhile arrives on Restore.
func (p *Proxy) Silence() { p.set(silent) }

// SilenceOne has the next connection that sends a text pass no more requests, from that one on. All others work.
func (p *Proxy) SilenceOne(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, text)
}

func (p *Proxy) springsTrap(request []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traps, func(text string) bool { return bytes.Contains(request, []byte(text)) })
	if i >= 0 {
		p.traps = slices.Delete(p.traps, i, i+1)
	}
	return i >= 0
}

// Cut closes every connection, and each new one as it arrives.
func (p *Proxy) Cut() { p.set(cut) }

// Drop closes every connection and ends the fault, in one step, so that no new connection is refused.
func (p *Proxy) Drop() { p.set(cut, healthy) }

// LoseReplies lets requests through, but closes a connection in place of delivering its reply.
func (p *Proxy) LoseReplies() { p.set(losingReplies) }

// Restore ends the fault.
func (p *Proxy) Restore() { p.set(healthy) }

// Close ends every connection and stops listening.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.running.Wait()
}

// set passes through the faults in order. Connections that arrive meanwhile meet only the last.
func (p *Proxy) set(faults ...fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range faults {
		p.fault = f
		if f == cut {
			for conn := range p.conns {
				_ = conn.Close()
			}
		}
	}
	p.changed.Broadcast()
}

// await waits out a silence and returns what follows it.
func (p *Proxy) await() fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.fault == silent {
		p.changed.Wait()
	}
	return p.fault
}

// track puts conn within reach of Cut, until release closes it.
func (p *Proxy) track(conn net.Conn) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, conn)
		_ = conn.Close()
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer p.track(client)()
	if p.await() == cut {
		return
	}
	server, err := net.DialTimeout("tcp", p.nextTarget(), 5*time.Second)
	if err != nil {
		return
	}
	defer p.track(server)()
	if p.passStartup(client, server) != nil {
		return
	}
	var requests sync.WaitGroup
	requests.Go(func() { p.forward(client, server, false) })
	p.forward(server, client, true)
	requests.Wait()
}

// forward copies one direction. Closing its far end also ends the other direction.
func (p *Proxy) forward(from, to net.Conn, replies bool) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if f := p.await(); f == cut || f == losingReplies && replies {
			return
		}
		if !replies && p.springsTrap(buffer[:n]) {
			_, _ = io.Copy(io.Discard, from)
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

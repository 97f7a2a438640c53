package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"sync"
	"time"
)

// writes are the kinds of writing statement that the triggers of site.sql announce. jobWrites are those that do a job.
var (
	jobWrites = []string{"publish", "takedown", "release", "deadline", "schedule"}
	writes    = slices.Concat(jobWrites, []string{"failure", "lease", "deliver"})
)

var announcement = regexp.MustCompile(`chaos wrote (\w+)\.`)

// theft is what becomes of a connection whose reply is stolen.
type theft int

const (
	hangUp   theft = iota
	goSilent       // until the client gives up
)

// replyThief stands before PostgreSQL and reads its replies. When asked to, it waits for a statement
// that has written something, lets it commit, and keeps the news of that from the client.
type replyThief struct {
	troubles  *troubles
	listeners []net.Listener
	running   sync.WaitGroup

	mu     sync.Mutex
	how    theft
	wanted map[string]bool
	stolen map[string]int
}

func newReplyThief(log *troubles) *replyThief {
	return &replyThief{troubles: log, wanted: map[string]bool{}, stolen: map[string]int{}}
}

// listen returns an address at which one replica reaches one server.
func (t *replyThief) listen(replica, server string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	t.listeners = append(t.listeners, listener)
	t.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			t.running.Go(func() { t.serve(client, replica, server) })
		}
	})
	return listener.Addr().String(), nil
}

// close waits for the clients to hang up.
func (t *replyThief) close() error {
	defer t.running.Wait()
	var errs []error
	for _, listener := range t.listeners {
		errs = append(errs, listener.Close())
	}
	return errors.Join(errs...)
}

// want has the next reply to each of these kinds of write stolen, and no other.
func (t *replyThief) want(how theft, kinds ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.how = how
	clear(t.wanted)
	for _, kind := range kinds {
		t.wanted[kind] = true
	}
}

func (t *replyThief) wants(kind string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.wanted[kind]
}

func (t *replyThief) steal(kind string) theft {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.wanted, kind)
	t.stolen[kind]++
	return t.how
}

// loot counts the stolen replies by kind of write.
func (t *replyThief) loot() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.stolen)
}

// serve logs the replica as at fault from a theft until its connection has ended.
func (t *replyThief) serve(client net.Conn, replica, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	hungUp := make(chan struct{})
	t.running.Go(func() {
		defer close(hungUp)
		_, _ = io.Copy(server, client)
		_ = server.Close()
	})
	kind := t.relay(client, bufio.NewReader(server))
	if kind == "" {
		return
	}
	defer t.troubles.note("reply to "+kind+" stolen", replica, time.Now())
	if t.steal(kind) == goSilent {
		<-hungUp
	}
}

// relay passes messages on until either side hangs up, or it has the reply to a wanted write, whose kind it returns. A message
// is a type, a length and a body; N is a notice, E an error, and Z with the body I says that no transaction is open.
func (t *replyThief) relay(client io.Writer, server *bufio.Reader) string {
	var pending []byte
	var wrote string // the wanted write whose reply is being held back
	for {
		header := make([]byte, 5)
		if _, err := io.ReadFull(server, header); err != nil {
			return ""
		}
		body := make([]byte, binary.BigEndian.Uint32(header[1:])-4)
		if _, err := io.ReadFull(server, body); err != nil {
			return ""
		}
		pending = append(append(pending, header...), body...)
		switch header[0] {
		case 'N':
			if match := announcement.FindSubmatch(body); match != nil && t.wants(string(match[1])) {
				wrote = string(match[1])
			}
		case 'Z':
			if wrote != "" && string(body) == "I" {
				return wrote
			}
			wrote = ""
		case 'E':
			wrote = ""
		}
		if wrote == "" && server.Buffered() == 0 {
			if _, err := client.Write(pending); err != nil {
				return ""
			}
			pending = pending[:0]
		}
	}
}

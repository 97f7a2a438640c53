package pg

import (
	"errors"
	"net"
	"testing"
)

func TestClosingEndsCancelRequestsOnceTheOpenOnesAreAnswered(t *testing.T) {
	t.Parallel()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	c := newConnector(nil)
	d := &dialer{cancels: c.cancels}
	d.connected.Store(true)

	request, err := d.Dial("tcp", server.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	// The first Close has to give up on the open request, and the second finds none.
	if err := errors.Join(c.Close(), request.Close(), c.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := d.Dial("tcp", server.Addr().String()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a request after Close: got %v, want it refused", err)
	}
}

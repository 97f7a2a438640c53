package pgtest_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

// throughProxy returns the two ends of a connection that passes through a proxy.
func throughProxy(t *testing.T) (proxy *pgtest.Proxy, client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	proxy, err = pgtest.NewProxy(listener.Addr().String())
	must(t, err)
	client, err = net.Dial("tcp", proxy.Addr())
	must(t, err)
	server, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() {
		proxy.Close()
		must(t, errors.Join(client.Close(), server.Close(), listener.Close()))
	})
	return proxy, client, server
}

func send(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Write([]byte{1})
	must(t, err)
}

func receive(conn net.Conn, patience time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := receive(conn, time.Minute); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want a closed connection", err)
	}
}

func TestSilenceHoldsDataUntilRestored(t *testing.T) {
	proxy, client, server := throughProxy(t)
	proxy.Silence()
	send(t, client)
	if err := receive(server, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want silence", err)
	}
	proxy.Restore()
	must(t, receive(server, time.Minute))
}

func TestALostReplyFollowsADeliveredRequest(t *testing.T) {
	proxy, client, server := throughProxy(t)
	proxy.LoseReplies()
	send(t, client)
	must(t, receive(server, time.Minute))
	send(t, server)
	wantClosed(t, client)
}

func TestCutClosesOldAndNewConnections(t *testing.T) {
	proxy, client, server := throughProxy(t)
	proxy.Cut()
	wantClosed(t, client)
	wantClosed(t, server)
	late, err := net.Dial("tcp", proxy.Addr())
	must(t, err)
	wantClosed(t, late)
	must(t, late.Close())
}

func TestDropLosesWhatASilenceHeldAndAcceptsNewConnections(t *testing.T) {
	proxy, client, server := throughProxy(t)
	proxy.Silence()
	send(t, server)
	proxy.Drop()
	wantClosed(t, client)
	late, err := net.Dial("tcp", proxy.Addr())
	must(t, err)
	if err := receive(late, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want an open connection", err)
	}
	must(t, late.Close())
}

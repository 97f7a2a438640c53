package engine

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	pingEvery  = 10 * time.Second
	patience   = 10 * time.Second // for connecting, and for a ping
	retryPause = time.Second
)

var errSilent = errors.New("the database does not answer")

// Listener holds one connection, on which it listens for hints.
type Listener struct {
	DB        *pg.DB // a pool that nothing else uses; with no limit, it has been given no connection
	URL       string // its own
	DirectURL string // to listen on in place of that, unless it is blank
	Log       *slog.Logger
	Wake      func(Hint)
}

// Hears reports whether the hints of Presstime's SQL functions would reach it. It is true if the database cannot say.
func (l Listener) Hears(ctx context.Context) bool {
	if !l.hasConnection() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sent := true
	err := l.DB.WithSession(ctx, l.DirectURL, nil, func(conn *sql.Conn) error {
		return conn.QueryRowContext(ctx, `SELECT current_setting('max_prepared_transactions') = '0'`).Scan(&sent)
	})
	return sent && !errors.Is(err, pg.ErrPooled)
}

func (l Listener) hasConnection() bool { return l.DB.Stats().MaxOpenConnections > 0 }

// Run listens until ctx ends. Behind a pooler it returns at once: LISTEN would stay on a connection that others share.
func (l Listener) Run(ctx context.Context) {
	if !l.hasConnection() {
		l.Log.Info("not listening for hints, as --max-connections leaves no connection for that; work that is not scheduled waits for the next poll")
		return
	}
	failures := NewFailureLog(l.Log, "listening for hints")
	for {
		err := l.DB.WithSession(ctx, l.DirectURL, nil, func(*sql.Conn) error { return nil })
		if errors.Is(err, pg.ErrPooled) {
			l.Log.Info("not listening for hints, as the database URL leads to a pooler; work that is not scheduled waits for the next poll, unless --direct-database-url leads past it")
			return
		} else if err == nil {
			err = l.listen(ctx, func() { failures.Note(nil) })
		}
		if ctx.Err() != nil {
			return
		}
		failures.Note(err)
		Sleep(ctx, retryPause)
	}
}

// listen ends with its first connection, as the next could lead to a pooler.
func (l Listener) listen(ctx context.Context, listening func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	listener := pq.NewDialListener(dialer{ctx}, l.ownURL(), 0, 0, func(_ pq.ListenerEventType, err error) {
		if err != nil {
			end(err)
		}
	})
	var running sync.WaitGroup
	running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	running.Go(func() {
		for notification := range listener.Notify {
			if notification != nil {
				l.Wake(Hint(notification.Extra))
			}
		}
	})
	answered := func(call func() error) bool {
		defer time.AfterFunc(patience, func() { end(errSilent) }).Stop()
		if err := call(); err != nil {
			end(err)
		}
		return ctx.Err() == nil
	}
	for ok := answered(func() error { return listener.Listen(channel) }); ok; ok = answered(listener.Ping) {
		listening()
		Sleep(ctx, pingEvery)
	}
	running.Wait()
	return context.Cause(ctx)
}

// ownURL has the driver go on to the next host if one is silent.
func (l Listener) ownURL() string {
	address, query, _ := strings.Cut(strings.TrimSpace(cmp.Or(l.DirectURL, l.URL)), "?")
	settings, _ := url.ParseQuery(query) // the pool has checked it
	if !settings.Has("connect_timeout") {
		settings.Set("connect_timeout", "3")
	}
	if !settings.Has("fallback_application_name") {
		settings.Set("fallback_application_name", "presstime")
	}
	return address + "?" + settings.Encode()
}

// dialer closes its sockets when its context ends, which frees the driver from any wait.
type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, 0)
}

func (d dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(d.ctx, network, address)
	if err == nil {
		context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

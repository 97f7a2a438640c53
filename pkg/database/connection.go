package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
)

const (
	connectTimeout = 5 * time.Second

	// cancelGrace is how long the server has to answer a cancel request before its socket is closed.
	cancelGrace = time.Second
)

// keepAlive finds a dead path in ten seconds, also while a slow statement is awaited.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: time.Second, Count: 5}

// connector makes lib/pq connections that a context can interrupt. The driver alone only asks
// the server to cancel, and then waits for ever if the server has gone silent.
type connector struct{ cfg pq.Config }

func (connector) Driver() driver.Driver { return &pq.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	pqConnector, err := pq.NewConnectorConfig(c.cfg.Clone())
	if err != nil {
		return nil, err
	}
	d := &dialer{ctx: ctx}
	pqConnector.Dialer(d)
	opened, err := pqConnector.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to the database %q at %s:%d: %w; %s", c.cfg.Database, c.cfg.Host, c.cfg.Port, err, connectRemedy(err))
	}
	d.connected.Store(true)
	inner, ok := opened.(driverConn)
	if !ok || !d.stop() || d.socket.SetDeadline(time.Time{}) != nil {
		return nil, errors.Join(driver.ErrBadConn, ctx.Err(), opened.Close())
	}
	return &connection{driverConn: inner, socket: d.socket}, nil
}

func connectRemedy(err error) string {
	switch {
	case errors.Is(err, pq.ErrSSLNotSupported):
		return "turn on TLS there, or add sslmode=disable to the database URL"
	case Code(err) == "28P01", Code(err) == "28000":
		return "check the user and password in the database URL"
	case Code(err) == "3D000":
		return "create it, or correct its name in the database URL"
	default:
		return "check that the server is up and that the database URL is right"
	}
}

// dialer opens the sockets of one connection: its own, and later those of its cancel requests.
type dialer struct {
	ctx       context.Context // of Connect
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
	raw, err := (&net.Dialer{Timeout: connectTimeout, KeepAliveConfig: keepAlive}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw}
	if !d.connected.Load() {
		d.socket, d.stop = s, context.AfterFunc(d.ctx, s.abandon)
	}
	return s, s.SetDeadline(time.Now().Add(connectTimeout))
}

// socket remembers that it has failed, which the driver does not always do.
type socket struct {
	net.Conn
	broken atomic.Bool
}

func (s *socket) Read(p []byte) (int, error)  { return s.note(s.Conn.Read(p)) }
func (s *socket) Write(p []byte) (int, error) { return s.note(s.Conn.Write(p)) }

func (s *socket) note(n int, err error) (int, error) {
	if err != nil {
		s.broken.Store(true)
	}
	return n, err
}

func (s *socket) abandon() {
	s.broken.Store(true)
	_ = s.SetDeadline(time.Now().Add(cancelGrace)) // fails only if it is closed already
}

// driverConn is what database/sql uses of a lib/pq connection.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// connection watches the context of each call until it goes back to the pool, so the watch also
// covers reading rows and committing. A call's context must therefore outlive its transaction.
type connection struct {
	driverConn
	socket  *socket
	watches []func() bool // database/sql never calls a connection concurrently
}

func (c *connection) watch(ctx context.Context) {
	c.watches = append(c.watches, context.AfterFunc(ctx, c.socket.abandon))
}

// IsValid is called when the connection is handed back.
func (c *connection) IsValid() bool {
	for _, stop := range c.watches {
		if !stop() {
			c.socket.broken.Store(true)
		}
	}
	c.watches = c.watches[:0]
	return !c.socket.broken.Load() && c.driverConn.IsValid()
}

// inspect retires a connection to a server that has turned read-only: a new one may find the new primary.
func (c *connection) inspect(err error) error {
	if Code(err) == "25006" {
		c.socket.broken.Store(true)
	}
	return err
}

func (c *connection) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.watch(ctx)
	rows, err := c.driverConn.QueryContext(ctx, query, args)
	return rows, c.inspect(err)
}

func (c *connection) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.watch(ctx)
	result, err := c.driverConn.ExecContext(ctx, query, args)
	return result, c.inspect(err)
}

func (c *connection) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	c.watch(ctx)
	return c.driverConn.PrepareContext(ctx, query)
}

func (c *connection) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	c.watch(ctx)
	tx, err := c.driverConn.BeginTx(ctx, opts)
	return tx, c.inspect(err)
}

func (c *connection) Ping(ctx context.Context) error {
	c.watch(ctx)
	return c.driverConn.Ping(ctx)
}

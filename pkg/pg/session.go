package pg

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/lib/pq"
)

// sessionIdleLimit frees the session's locks if its client freezes. It is sent as the connection starts, which
// also shows up PgBouncer: that refuses the parameter or, if it is set to, drops it.
const sessionIdleLimit = "37s"

// WithSession calls use with a connection that nothing else has or will have, in the place of one of the pool's.
// It is to directURL or, if that is blank, to the pool's own. notice hears the server's notices and warnings.
// The session ends with the context of any of its statements, even of one that is over.
func (db *DB) WithSession(ctx context.Context, directURL string, notice func(*pq.Error), use func(*sql.Conn) error) error {
	server, err := db.pool.serverAt(directURL)
	if err != nil {
		return err
	}
	return db.Reserve(ctx, func(*DB) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		setUpLimit := time.AfterFunc(time.Minute, cancel)
		defer setUpLimit.Stop()
		db.closeIdleConnection(ctx)
		connector := newConnector(server)
		connector.places, connector.notice = db.pool.places, notice
		connector.settings = map[string]string{"idle_session_timeout": sessionIdleLimit}
		own := sql.OpenDB(connector)
		defer func() { _ = own.Close() }()
		conn, err := own.Conn(ctx)
		if Code(err) == "08P01" && strings.Contains(err.Error(), "unsupported startup parameter") {
			return ErrPooled
		} else if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		if err := db.setUpSession(ctx, conn); err != nil {
			return err
		}
		setUpLimit.Stop()
		return use(conn)
	})
}

// serverAt returns the server of a URL, or the pool's own if that is blank.
func (p *pool) serverAt(url string) (*server, error) {
	if url == "" {
		return p.server, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.direct[url] == nil {
		cfg, err := configure(url)
		if err != nil {
			return nil, err
		}
		p.direct[url] = newServer(cfg)
		p.direct[url].log.Store(p.server.log.Load())
	}
	return p.direct[url], nil
}

// closeIdleConnection makes room under the pool's limit.
func (db *DB) closeIdleConnection(ctx context.Context) {
	if db.Stats().Idle == 0 {
		return
	}
	if conn, err := db.Conn(ctx); err == nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which closes it
	}
}

// setUpSession has the server end a statement whose client has died, where its system can tell.
func (db *DB) setUpSession(ctx context.Context, conn *sql.Conn) error {
	var idleLimit string
	if err := conn.QueryRowContext(ctx, `SHOW idle_session_timeout`).Scan(&idleLimit); err != nil {
		return err
	}
	if idleLimit != sessionIdleLimit {
		return ErrPooled
	}
	settings := `DO 'BEGIN SET client_connection_check_interval = 1000; EXCEPTION WHEN invalid_parameter_value THEN END'`
	if db.searchPath != "" {
		settings += "; SET search_path = " + db.searchPath
	}
	if _, err := conn.ExecContext(ctx, settings); err != nil {
		return fmt.Errorf("set up a connection: %w", err)
	}
	return nil
}

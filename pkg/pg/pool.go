package pg

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"
)

// pool is what a DB adds to the pool of database/sql, which serves those who wait in no order, and
// has the wait count against their time limit.
type pool struct {
	server *server
	root   bool // it came from Open, and so closes the server
	places *places
	queues atomic.Pointer[queues] // nil while there is no limit

	waits, waited atomic.Int64 // how often, and for how many nanoseconds

	mu       sync.Mutex
	children []*DB
	direct   map[string]*server // by URL, for WithSession
}

// queues are where statements wait. One of low priority passes through both, and low has one place fewer.
type queues struct{ low, all *semaphore.Weighted }

func open(s *server) *DB {
	c := newConnector(s)
	db := &DB{DB: sqlx.NewDb(sql.OpenDB(c), "postgres"), Zone: time.UTC, pool: &pool{server: s, places: c.places, direct: map[string]*server{}}}
	db.SetMaxIdleConns(16)
	db.SetConnMaxIdleTime(10 * time.Minute)
	return db
}

// NewPool returns a pool with connections of its own to a database that came from Open. Verifying
// or closing db does the same for it.
func (db *DB) NewPool() *DB {
	child := open(db.pool.server)
	child.Zone, child.searchPath = db.Zone, db.searchPath
	db.pool.mu.Lock()
	defer db.pool.mu.Unlock()
	db.pool.children = append(db.pool.children, child)
	return child
}

func (db *DB) children() []*DB {
	if db.pool == nil {
		return nil
	}
	db.pool.mu.Lock()
	defer db.pool.mu.Unlock()
	return db.pool.children
}

// Close closes the pool, and those made from it.
func (db *DB) Close() error {
	errs := make([]error, len(db.children()))
	var closing sync.WaitGroup // each may wait a second for a silent server
	for i, child := range db.children() {
		closing.Go(func() { errs[i] = child.Close() })
	}
	err := db.DB.Close()
	closing.Wait()
	if db.pool != nil {
		db.pool.closeServers()
	}
	return errors.Join(append(errs, err)...)
}

func (p *pool) closeServers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.direct {
		s.close()
	}
	if p.root {
		p.server.close()
	}
}

// SetMaxOpenConns limits the connections; 0 is no limit. Statements then wait for one in order of arrival.
func (db *DB) SetMaxOpenConns(n int) {
	db.DB.SetMaxOpenConns(n)
	if db.pool == nil {
		return
	}
	db.pool.places.limit.Store(int64(n))
	if n > 0 {
		db.pool.queues.Store(&queues{low: semaphore.NewWeighted(int64(max(n-1, 1))), all: semaphore.NewWeighted(int64(n))})
	} else {
		db.pool.queues.Store(nil)
	}
}

// Stats counts a wait from when it begins, and its length once it has ended.
func (db *DB) Stats() sql.DBStats {
	stats := db.DB.Stats()
	if db.pool != nil {
		stats.WaitCount += db.pool.waits.Load()
		stats.WaitDuration += time.Duration(db.pool.waited.Load())
	}
	return stats
}

// withConnection runs a statement once a connection is free for it.
func (db *DB) withConnection(ctx context.Context, statement func() error) error {
	if db.pool == nil {
		return statement()
	}
	queues := db.pool.queues.Load()
	if queues == nil {
		return statement()
	}
	if IsLow(ctx) {
		if err := db.pool.acquire(ctx, queues.low); err != nil {
			return err
		}
		defer queues.low.Release(1)
	}
	if err := db.pool.acquire(ctx, queues.all); err != nil {
		return err
	}
	defer queues.all.Release(1)
	return statement()
}

// acquire counts any wait, and stops the time limits of ctx meanwhile.
func (p *pool) acquire(ctx context.Context, queue *semaphore.Weighted) error {
	if queue.TryAcquire(1) {
		return nil
	}
	p.waits.Add(1)
	start, resume := time.Now(), Pause(ctx)
	defer resume()
	err := queue.Acquire(ctx, 1)
	p.waited.Add(int64(time.Since(start)))
	return err
}

// GetContext is that of sqlx, once a connection is free.
func (db *DB) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	return db.withConnection(ctx, func() error { return db.DB.GetContext(ctx, dest, query, args...) })
}

// SelectContext is that of sqlx, once a connection is free.
func (db *DB) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	return db.withConnection(ctx, func() error { return db.DB.SelectContext(ctx, dest, query, args...) })
}

// ExecContext is that of database/sql, once a connection is free.
func (db *DB) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = db.withConnection(ctx, func() error {
		result, err = db.DB.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

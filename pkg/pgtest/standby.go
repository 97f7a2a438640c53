package pgtest

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// StartStandby starts a streaming standby of p on port, or on a free one if that is zero. It has p's
// settings and environment. Crash and Start take it away and bring it back.
func (p *Postgres) StartStandby(ctx context.Context, port int) (*Postgres, error) {
	// A standby that has been away needs the log that it missed.
	if err := p.exec(ctx, `ALTER SYSTEM SET wal_keep_size = '512MB'`, `SELECT pg_reload_conf()`); err != nil {
		return nil, err
	}
	s := &Postgres{opts: p.opts, bin: p.bin}
	s.opts.Dir, s.opts.Port = "", port
	err := s.create(ctx, func(ctx context.Context) error {
		return s.command("pg_basebackup", "--dbname", p.URL("postgres"), "--pgdata", s.opts.Dir,
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest").Run(ctx)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Promote makes a standby a primary, whose commits wait for no standby of its own. The old primary is left as it is.
func (p *Postgres) Promote(ctx context.Context) error {
	if err := p.SetSynchronous(ctx, false); err != nil {
		return err
	}
	if err := p.exec(ctx, `SELECT pg_promote(wait => false)`); err != nil {
		return err
	}
	return p.await(ctx, `NOT pg_is_in_recovery()`)
}

// SetSynchronous says whether commits wait for a standby. Turning it on returns once a standby has
// caught up, and turning it off releases the commits that wait.
func (p *Postgres) SetSynchronous(ctx context.Context, on bool) error {
	if !on {
		return p.exec(ctx, `ALTER SYSTEM RESET synchronous_standby_names`, `SELECT pg_reload_conf()`)
	}
	// A new standby counts only once it has been sent something, such as a checkpoint.
	if err := p.exec(ctx, `ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`, `CHECKPOINT`); err != nil {
		return err
	}
	if err := p.await(ctx, `EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming')`); err != nil {
		return err
	}
	return p.exec(ctx, `CHECKPOINT`) // Commits learn of the setting from the checkpointer, which has read it by the end of this.
}

// await gives a condition a minute to hold. It asks again and again, as a session takes in a new setting only between statements.
func (p *Postgres) await(ctx context.Context, condition string) error {
	db, err := sql.Open("postgres", p.URL("postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for holds := false; !holds; time.Sleep(10 * time.Millisecond) {
		if err := db.QueryRowContext(ctx, "SELECT "+condition).Scan(&holds); err != nil {
			return fmt.Errorf("wait until %s: %w", condition, err)
		}
	}
	return nil
}

package pgtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// StartStandby starts a streaming standby of p on port, or on a free one if that is zero. It has p's
// settings, environment and password. Crash and Start take it away and bring it back.
func (p *Postgres) StartStandby(ctx context.Context, port int) (*Postgres, error) {
	scratch, err := NewTempDir()
	if err != nil {
		return nil, err
	}
	s := &Postgres{scratch: scratch, dataDir: filepath.Join(scratch.Path, "data"), password: p.password}
	err = errors.Join(os.Link(p.supervisor(), s.supervisor()), s.setConfig(p.config, port))
	if err == nil {
		err = p.backUp(ctx, s.dataDir)
	}
	if err == nil {
		err = s.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a standby: %w", err), scratch.Remove())
	}
	return s, nil
}

// backUp fills dir with a copy of p that will follow it.
func (p *Postgres) backUp(ctx context.Context, dir string) error {
	// A standby that has been away needs the log that it missed.
	if err := p.exec(ctx, `ALTER SYSTEM SET wal_keep_size = '512MB'`, `SELECT pg_reload_conf()`); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(p.server.Info().BinariesDir, "bin", "pg_basebackup"),
		"--dbname", p.URL("postgres"), "--pgdata", dir, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return err
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("pg_basebackup: %w: %s", err, out)
	}
	return nil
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

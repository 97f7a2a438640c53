package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

// electionFlags say how replicas find each other.
type electionFlags struct {
	EtcdEndpoints []string      `placeholder:"HOST:PORT" help:"etcd, comma separated. With none, replicas elect a leader through the database."`
	Lease         time.Duration `default:"3s" help:"How long a silent leader keeps its role."`
	EtcdCA        string        `name:"etcd-ca" placeholder:"FILE" help:"The CA that signed etcd's certificate."`
	EtcdCert      string        `placeholder:"FILE" help:"A client certificate for etcd."`
	EtcdKey       string        `placeholder:"FILE" help:"The key of that certificate."`
	EtcdUsername  string        `placeholder:"NAME" help:"A user of etcd."`
	EtcdPassword  string        `placeholder:"SECRET" help:"That user's password."`
}

func (f *electionFlags) election(own workFlags) election.Config {
	return election.Config{
		ID: own.ID, Version: program.Version(), Endpoints: f.EtcdEndpoints, Name: own.ElectionName, TTL: f.Lease,
		CAFile: f.EtcdCA, CertFile: f.EtcdCert, KeyFile: f.EtcdKey, Username: f.EtcdUsername, Password: f.EtcdPassword,
	}
}

type runCommand struct {
	workFlags
	electionFlags

	For    time.Duration `placeholder:"DURATION" help:"Stop after this long, such as 75s. Default: never."`
	Listen string        `placeholder:"HOST:PORT" help:"Serve /healthz, /readyz and /metrics here. Default: nowhere."`
}

func (c *runCommand) Run(ctx context.Context, flags *program.Flags) error {
	if c.For < 0 {
		return errors.New("--for must not be negative")
	}
	hangUps := make(chan os.Signal, 1) // one that comes while it starts is kept for afterwards
	signal.Notify(hangUps, syscall.SIGHUP)
	log := flags.Logger().With("poller", c.ID)
	db, err := pg.Open(flags.DatabaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	db.LogTo(log)
	work, err := c.newWork(db, log)
	if err != nil {
		return err
	}
	defer work.close()
	work.tasks = slices.Insert(work.tasks, 0, work.punctual)
	reloads := c.newReloader(work)
	replica := c.election(c.workFlags)
	replica.Changed, replica.ClockWentBack = reloads.noteChange, work.clock.WentBack
	elector, err := election.New(work.env.pools.heartbeat.DB, replica, log)
	if err != nil {
		return err
	}
	watch := ops.NewMonitor(db, program.Version())
	var running atomic.Pointer[engine.Loop] // which tasks there are is known only once the database answers
	watch.FailHealthWhen(func() error {
		if loop := running.Load(); loop != nil {
			return loop.Stuck()
		}
		return nil
	})
	watch.Register(work.env.pools)
	watch.WatchRole(func() string { return string(elector.Role()) })
	if c.Listen != "" {
		stop, err := listen(c.Listen, watch, log)
		if err != nil {
			return err
		}
		defer stop()
	}

	if c.For > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.For, pg.LifetimeError{For: c.For})
		defer cancel()
	}
	if err := work.prepare(ctx, flags.Timezone, engine.Identity{Process: elector.Process, Election: elector.Name}); err != nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil // stopped while waiting
		}
		return err
	}
	loop := engine.NewLoop(db, log, watch.WatchPasses(work.tasks), work.watch.Guard(work.roster.active())...)
	running.Store(loop)
	watch.Register(work.watch)
	reloads.loop, reloads.elector, reloads.ready = loop, elector, watch.Ready
	elector.SetFile(work.roster.file)
	watch.Register(reloads.failed)
	log.Info("started", "version", program.Version(), "timezone", db.Zone.String())
	defer log.Info("stopped")
	work.logWarnings(work.tasks, c.For)

	ctx, stop := context.WithCancel(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop()
	listener := work.newListener(loop, flags.DatabaseURL, c.DirectDatabaseURL)
	standby := c.newStandby(work, loop, elector, listener)
	watch.Register(standby)
	beside.Go(func() { standby.Run(ctx) })
	beside.Go(func() { reloads.serve(ctx, hangUps) })
	return elector.Run(ctx, election.Work{Prepare: reloads.prepareToLead, Run: func(ctx context.Context) { work.lead(ctx, loop, listener) }})
}

// prepare waits out an outage of the database, and does there what a standby may.
func (w *work) prepare(ctx context.Context, zone string, who engine.Identity) error {
	return engine.Await(ctx, func(err error) { w.env.log.Warn("waiting for the database", "error", err) }, func(ctx context.Context) error {
		if err := schema.Verify(ctx, w.env.db, zone); err != nil {
			return err
		}
		if err := w.adapt(ctx); err != nil {
			return err
		}
		out, err := w.register(ctx, who)
		return errors.Join(err, out.Trouble)
	})
}

// Command stack is what `make run` starts: PostgreSQL, etcd, two pollers and the api
// on loopback, with demo articles and deadlines that fall due while you watch.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type options struct {
	PostgresPort int `env:"PRESSTIME_POSTGRES_PORT" placeholder:"PORT" help:"Port for PostgreSQL. By default a free one is chosen."`
}

func main() {
	var opts options
	cli := kong.Parse(&opts, kong.Name("stack"),
		kong.Description("Runs Presstime on throw-away servers with demo articles, until Ctrl-C. Start it with `make run`."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, opts, os.Stdout)
	stop()
	cli.FatalIfErrorf(err)
}

func run(ctx context.Context, opts options, out io.Writer) error {
	s := &stack{options: opts, screen: &screen{out: out}}
	err := s.start(ctx)
	if err == nil {
		s.introduce()
		err = s.watch(ctx)
	}
	if ctx.Err() != nil {
		err = nil // Whatever Ctrl-C interrupted has not failed.
	}
	s.screen.print("\nStopping everything…\n")
	return errors.Join(err, s.stop())
}

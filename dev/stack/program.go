package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

// restartDelay is long enough to watch the other poller take over.
const restartDelay = 8 * time.Second

// program is a process that is started again after it has been killed, as Kubernetes would do.
type program struct {
	name    string
	command pgtest.Command
	logPath string
	process *pgtest.Process
	endedAt time.Time // zero while it runs
}

// launch starts a program, with its output in NAME.log.
func (s *stack) launch(name string, command pgtest.Command) error {
	p := &program{name: name, command: command, logPath: filepath.Join(s.dir, name+".log")}
	log, err := os.Create(p.logPath)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, log.Close)
	p.command.Output = log
	if p.process, err = p.command.Start(); err != nil {
		return err
	}
	s.programs = append(s.programs, p)
	s.stops = append(s.stops, func() error {
		_ = p.process.Stop() // The user may have killed it.
		return nil
	})
	return nil
}

// tend restarts the program if it was killed. If it failed by itself, that is an error.
func (p *program) tend(screen *screen) error {
	select {
	case <-p.process.Done():
	default:
		return nil
	}
	if p.process.State().ExitCode() > 0 {
		log, err := os.ReadFile(p.logPath)
		return errors.Join(fmt.Errorf("%s failed: %w\n%s", p.name, p.process.Wait(), log), err)
	}
	if p.endedAt.IsZero() {
		p.endedAt = time.Now()
		screen.event("ended", fmt.Sprintf("%s (%s); it starts again in %s", p.name, p.process.State(), restartDelay))
	}
	if time.Since(p.endedAt) < restartDelay {
		return nil
	}
	process, err := p.command.Start()
	if err != nil {
		return err
	}
	p.process, p.endedAt = process, time.Time{}
	return nil
}

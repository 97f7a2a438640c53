package pgtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command describes a program to run.
type Command struct {
	Path string
	Args []string
	// Env is added to this process's environment, from which the PRESSTIME_
	// settings are left out: they may point at a real installation.
	Env []string
	// Output receives stdout and stderr. If it is nil, Process.Output has them.
	Output io.Writer

	postgres bool // one of PostgreSQL's own programs
}

// Process is a running program. On Linux it is killed when this process dies.
type Process struct {
	cmd    *exec.Cmd
	output lockedBuffer
	done   chan struct{}
	err    error
}

// Start runs the command in a process group of its own, so that Ctrl-C reaches
// only its owner, which can then stop things in order.
func (c Command) Start() (*Process, error) {
	p := &Process{cmd: exec.Command(c.Path, c.Args...), done: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PRESSTIME_") })
	p.cmd.SysProcAttr = childAttributes(syscall.SIGKILL)
	if c.postgres {
		// SIGQUIT lets a server free its shared memory. Variables such as PGTZ would change its defaults.
		p.cmd.Dir, p.cmd.SysProcAttr = "/", childAttributes(syscall.SIGQUIT)
		inherited = slices.DeleteFunc(inherited, func(v string) bool { return strings.HasPrefix(v, "PG") })
		if os.Geteuid() == 0 {
			p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
	}
	p.cmd.Env = append(inherited, c.Env...)
	if c.Output == nil {
		c.Output = &p.output
	}
	p.cmd.Stdout, p.cmd.Stderr = c.Output, c.Output

	started := make(chan error)
	go func() {
		defer close(p.done)
		// Linux sends the death signal when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Path, err)
	}
	return p, nil
}

// Run runs the command to its end, or that of ctx. An error has its output.
func (c Command) Run(ctx context.Context) error {
	p, err := c.Start()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = p.Stop() })()
	if err := p.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(c.Path), err, p.Output())
	}
	return nil
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is all that the program has written so far, to stdout and stderr.
func (p *Process) Output() string { return p.output.String() }

// Signal sends a signal. To a process that has ended it sends none, and that is no error.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the end, and returns an *exec.ExitError unless the status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// State has the exit code and resource usage. It waits for the end.
func (p *Process) State() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Stop sends SIGTERM, also to a frozen process, and SIGKILL if it has not ended
// after 20 seconds. It returns what Wait returns.
func (p *Process) Stop() error {
	err := errors.Join(p.Signal(syscall.SIGTERM), p.Signal(syscall.SIGCONT))
	kill := time.AfterFunc(20*time.Second, func() { _ = p.Signal(syscall.SIGKILL) })
	defer kill.Stop()
	return errors.Join(err, p.Wait())
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

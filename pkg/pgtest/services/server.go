// Package services starts real OpenSearch, RabbitMQ, MinIO and Mailpit on loopback, for the integration
// tests and the benchmark. scripts/install-services.sh installs them.
package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

const startTimeout = 3 * time.Minute

// Server is a running service. Its address and its data last through Stop and Start.
type Server struct {
	URL string

	dir     *pgtest.TempDir
	command pgtest.Command
	ready   func(context.Context) error
	process *pgtest.Process
	helper  *pgtest.Process // runs until Close
}

// start has configure fill in a server, given the folder where the package is installed, and starts it.
func start(ctx context.Context, pkg string, configure func(s *Server, install string) error) (*Server, error) {
	install, err := installed(ctx, pkg)
	if err != nil {
		return nil, err
	}
	s := &Server{}
	if s.dir, err = pgtest.NewTempDir(); err != nil {
		return nil, err
	}
	if err = configure(s, install); err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", pkg, err), s.Close())
	}
	return s, nil
}

// installed finds a package under PRESSTIME_SERVICES which, if relative, starts at the checkout.
func installed(ctx context.Context, pkg string) (string, error) {
	dir := cmp.Or(os.Getenv("PRESSTIME_SERVICES"), ".tools/services")
	if !filepath.IsAbs(dir) {
		root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/presstime/presstime").Output()
		if err != nil {
			return "", fmt.Errorf("find the Presstime checkout: %w", err)
		}
		dir = filepath.Join(strings.TrimSpace(string(root)), dir)
	}
	if _, err := os.Stat(filepath.Join(dir, pkg, ".installed")); err != nil {
		return "", fmt.Errorf("%s is not in %s: run scripts/install-services.sh", pkg, dir)
	}
	return filepath.Join(dir, pkg), nil
}

// Start starts a server that was stopped, and waits until it serves.
func (s *Server) Start(ctx context.Context) (err error) {
	if s.process, err = s.command.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if err = s.ready(ctx); err == nil {
			return nil
		}
		select {
		case <-s.process.Done():
			return fmt.Errorf("it ended before it was ready:\n%s", s.process.Output())
		case <-ctx.Done():
			return fmt.Errorf("it is not ready: %w\n%s", err, s.process.Output())
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Stop stops the server and keeps its data.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Stop() // they report the signal as a failure
	}
}

// Close stops the server and deletes its data.
func (s *Server) Close() error {
	s.Stop()
	if s.helper != nil {
		_ = s.helper.Stop()
	}
	return s.dir.Remove()
}

func answersOK(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
}

// freePorts returns n ports of 127.0.0.1.
func freePorts(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		addr, err := pgtest.FreeAddr()
		if err != nil {
			return nil, err
		}
		ports[i] = strings.TrimPrefix(addr, "127.0.0.1:")
	}
	return ports, nil
}

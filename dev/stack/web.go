package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/sql/examples"
)

// servePages stands for the web server in front of a pages sink, and configures the pollers with
// that sink and the example rules.
func (s *stack) servePages(context.Context) error {
	pages := filepath.Join(s.dir, "pages")
	server := httptest.NewServer(http.FileServer(http.Dir(pages)))
	s.stops = append(s.stops, func() error {
		server.Close()
		return nil
	})
	config := filepath.Join(s.dir, "presstime.yaml")
	s.env = append(s.env, "PRESSTIME_CONFIG="+config)
	sinks := fmt.Sprintf("sinks:\n  site: {type: pages, dir: %q, base_url: %q, site_name: Presstime Demo}\n\n", pages, server.URL)
	return os.WriteFile(config, []byte(sinks+examples.Rules), 0o600)
}

func (s *stack) startAPI(context.Context) error {
	listen, err := pgtest.FreeAddr()
	if err != nil {
		return err
	}
	s.console, s.token = "http://"+listen, rand.Text()
	command := s.command("api", "--listen", listen)
	command.Env = append([]string{"PRESSTIME_API_TOKENS=demo:operator:" + s.token}, command.Env...)
	return s.launch("api", command)
}

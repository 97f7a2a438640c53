package main

import (
	_ "embed"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

//go:embed presstime.yaml
var configYAML string

// edition is a row of chaos.reload.
type edition struct {
	Number int       `json:"edition"`
	At     time.Time `json:"at"`
}

func (s *site) configPath() string { return filepath.Join(s.dir, "presstime.yaml") }

// writeConfig renames the file into place, as a poller may be starting.
func (s *site) writeConfig(edition int) error {
	aside := s.configPath() + ".new"
	if err := os.WriteFile(aside, []byte(strings.ReplaceAll(configYAML, "EDITION", strconv.Itoa(edition))), 0o644); err != nil {
		return err
	}
	return os.Rename(aside, s.configPath())
}

// reload gives every replica the next edition of the file.
func (s *site) reload() error {
	number := len(s.editions) + 1
	if err := s.writeConfig(number); err != nil {
		return err
	}
	var signals errgroup.Group
	for _, r := range s.replicas {
		signals.Go(r.hangUp)
	}
	err := signals.Wait()
	s.editions = append(s.editions, edition{number, time.Now()})
	return err
}

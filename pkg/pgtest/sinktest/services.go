//go:build integration

package sinktest

import (
	"context"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest/services"
)

// StartService runs a real server for the time of a test, beside other tests.
func StartService(t *testing.T, start func(context.Context) (*services.Server, error)) *services.Server {
	t.Parallel()
	server, err := start(t.Context())
	Must(t, err)
	t.Cleanup(func() { Must(t, server.Close()) })
	return server
}

// Restarting gives a destination the stop and the restart of its server.
func Restarting(t *testing.T, server *services.Server, d Destination) Destination {
	d.Stop, d.Restart = server.Stop, func() { Must(t, server.Start(t.Context())) }
	return d
}

package services

import (
	"context"
	"os"
	"path/filepath"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/presstime/presstime/pkg/pgtest"
)

// StartRabbitMQ starts a broker. Its URL has the account.
func StartRabbitMQ(ctx context.Context) (*Server, error) {
	return start(ctx, "rabbitmq-server", func(s *Server, install string) error {
		ports, err := freePorts(3)
		if err != nil {
			return err
		}
		// Erlang would start a port mapper of its own, as a daemon that nothing stops.
		epmd := pgtest.Command{Path: filepath.Join(install, "bin/epmd"), Args: []string{"-address", "127.0.0.1", "-port", ports[2]}}
		if s.helper, err = epmd.Start(); err != nil {
			return err
		}
		s.URL = "amqp://guest:guest@127.0.0.1:" + ports[0] + "/"
		s.ready = func(context.Context) error {
			conn, err := amqp.Dial(s.URL)
			if err != nil {
				return err
			}
			return conn.Close()
		}
		dir := s.dir.Path
		s.command = pgtest.Command{
			Path: filepath.Join(install, "lib/rabbitmq/sbin/rabbitmq-server"),
			Env: []string{
				"PATH=" + filepath.Join(install, "bin") + ":" + os.Getenv("PATH"), "HOME=" + dir,
				"RUNNING_UNDER_SYSTEMD=true", // has the script become the server, so that signals reach it
				"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + ports[2], "ERL_CRASH_DUMP_SECONDS=0",
				"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1",
				"RABBITMQ_NODE_PORT=" + ports[0], "RABBITMQ_DIST_PORT=" + ports[1],
				"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1}",
				"RABBITMQ_MNESIA_BASE=" + dir + "/data", "RABBITMQ_LOG_BASE=" + dir + "/log",
				"RABBITMQ_CONFIG_FILE=" + dir + "/rabbitmq", "RABBITMQ_ENABLED_PLUGINS_FILE=" + dir + "/plugins",
			},
		}
		return nil
	})
}

package services

import (
	"context"
	"errors"
	"net"
	"path/filepath"

	"github.com/presstime/presstime/pkg/pgtest"
)

// Mailpit is a mail server that keeps what it is sent. Its URL has the account, and it demands that and TLS.
type Mailpit struct {
	*Server

	CAFile string
	API    string // the address of its HTTP API
}

// StartMailpit starts one that takes mail for example.com alone. scheme is smtp, for STARTTLS, or smtps.
func StartMailpit(ctx context.Context, scheme string) (m Mailpit, err error) {
	m.Server, err = start(ctx, "mailpit", func(s *Server, install string) error {
		ports, err := freePorts(2)
		if err != nil {
			return err
		}
		var keyFile string
		if m.CAFile, keyFile, err = pgtest.WriteCertificate(s.dir.Path); err != nil {
			return err
		}
		const account = "presstime:presstime-test-only"
		s.URL, m.API = scheme+"://"+account+"@127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]+"/api/v1"
		s.ready = func(ctx context.Context) error {
			return errors.Join(answersOK(m.API+"/messages")(ctx), listens(ports[0]))
		}
		demand := "--smtp-require-starttls"
		if scheme == "smtps" {
			demand = "--smtp-require-tls"
		}
		s.command = pgtest.Command{
			Path: filepath.Join(install, "bin/mailpit"),
			Args: []string{
				"--smtp=127.0.0.1:" + ports[0], "--listen=127.0.0.1:" + ports[1], "--database=" + filepath.Join(s.dir.Path, "mail.db"), "--max=0",
				"--smtp-tls-cert=" + m.CAFile, "--smtp-tls-key=" + keyFile, demand, `--smtp-allowed-recipients=@example\.com$`,
				"--enable-chaos", "--smtp-disable-rdns", "--disable-version-check",
			},
			Env: []string{"MP_SMTP_AUTH=" + account},
		}
		return nil
	})
	return m, err
}

func listens(port string) error {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	return conn.Close()
}

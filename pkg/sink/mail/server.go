package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/setting"
)

// longestIdle is less than servers allow, and than a firewall takes to forget a connection.
const longestIdle = 10 * time.Second

// server is a mail server, with the connections that are open to it.
type server struct {
	host, address string
	implicitTLS   *tls.Config // nil unless TLS comes first, and not by STARTTLS
	options       []gomail.Option
	idle          chan *connection
}

type connection struct {
	session *smtp.Client
	socket  net.Conn // closing it is the only way to interrupt the library
	used    time.Time
}

func newServer(cfg Config, concurrency int) (*server, error) {
	u, err := delivery.ParseURL("url", cfg.URL, "smtp", "smtps")
	if err != nil {
		return nil, err
	}
	trust, err := delivery.TLS(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	trust.ServerName = u.Hostname()
	s := &server{host: u.Hostname(), idle: make(chan *connection, concurrency)}
	port, startTLS, plain := "587", gomail.TLSMandatory, cfg.TLS != nil && !*cfg.TLS
	switch {
	case u.Scheme == "smtps" && plain:
		return nil, setting.Errorf("tls", "cannot be false with smtps://")
	case u.Scheme == "smtps":
		port, startTLS, s.implicitTLS = "465", gomail.NoTLS, trust
	case plain:
		port, startTLS = "25", gomail.NoTLS
	}
	s.address = net.JoinHostPort(s.host, cmp.Or(u.Port(), port))
	login, err := loginOptions(cfg, u.User, plain)
	s.options = append(login, gomail.WithTLSPolicy(startTLS), gomail.WithTLSConfig(trust))
	return s, err
}

func loginOptions(cfg Config, inURL *url.Userinfo, plain bool) ([]gomail.Option, error) {
	password, _ := inURL.Password()
	username, password := cmp.Or(cfg.Username, inURL.Username()), cmp.Or(cfg.Password, password)
	switch {
	case username == "" && password == "":
		return nil, nil
	case username == "":
		return nil, setting.Errorf("username", "is needed with a password")
	case password == "":
		return nil, setting.Errorf("password", "is needed with a username")
	case plain:
		return nil, setting.Errorf("tls", "cannot be false with a password, which would travel in the clear")
	}
	return []gomail.Option{
		gomail.WithUsername(username), gomail.WithPassword(password), gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin),
	}, nil
}

// dial connects and logs in.
func (s *server) dial(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, delivery.DefaultTimeout)
	defer cancel()
	socket, err := (&net.Dialer{}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket}
	defer c.interruptAt(ctx)()
	if s.implicitTLS != nil {
		socket = tls.Client(socket, s.implicitTLS)
	}
	dialed := gomail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return socket, nil })
	client, err := gomail.NewClient(s.host, append([]gomail.Option{dialed}, s.options...)...)
	if err == nil {
		c.session, err = client.DialToSMTPClientWithContext(ctx)
	}
	if err != nil {
		_ = c.socket.Close()
		return nil, fmt.Errorf("start a session with %s: %w", s.address, cmp.Or(ctx.Err(), err))
	}
	return c, nil
}

func (c *connection) interruptAt(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

// take returns a connection that was used a moment ago and still answers, or else a new one.
func (s *server) take(ctx context.Context) (*connection, error) {
	for {
		select {
		case c := <-s.idle:
			if time.Since(c.used) < longestIdle && c.socket.SetDeadline(time.Now().Add(2*time.Second)) == nil && c.session.Noop() == nil {
				return c, nil
			}
			_ = c.socket.Close()
		default:
			return s.dial(ctx)
		}
	}
}

// with lends a session until ctx ends. One that fails is not used again.
func (s *server) with(ctx context.Context, use func(*smtp.Client) error) error {
	c, err := s.take(ctx)
	if err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	_ = c.socket.SetDeadline(deadline) // a closed socket fails its use too
	stop := c.interruptAt(ctx)
	err = use(c.session)
	if c.used = time.Now(); stop() && err == nil {
		s.keep(c)
	} else {
		_ = c.socket.Close()
	}
	return err
}

func (s *server) keep(c *connection) {
	select {
	case s.idle <- c:
	default:
		c.quit()
	}
}

// quit says goodbye, and does not wait long for the answer.
func (c *connection) quit() {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	_ = c.session.Quit()
	_ = c.socket.Close()
}

// Close hangs up.
func (s *server) Close() error {
	for range len(s.idle) {
		(<-s.idle).quit()
	}
	return nil
}

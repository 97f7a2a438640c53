// Package mail sends a message over SMTP for each event.
package mail

import (
	"context"
	"fmt"
	netmail "net/mail"
	"strings"
	"time"

	"github.com/wneessen/go-mail/smtp"

	"github.com/presstime/presstime/pkg/delivery"
)

const (
	// defaultConcurrency is low, as providers limit the connections of an account.
	defaultConcurrency = 2
	// defaultTimeout allows for a server that scans a message before it answers. To give up then is to send it twice.
	defaultTimeout = time.Minute
)

// Config is a sink of type mail.
type Config struct {
	URL      string `yaml:"url"`
	TLS      *bool  `yaml:"tls"` // nil is true
	Username string `yaml:"username"`
	Password string `yaml:"password"`

	From    string              `yaml:"from"`
	To      delivery.StringList `yaml:"to"`
	Subject string              `yaml:"subject"`
	Body    string              `yaml:"body"`

	delivery.Settings `yaml:",inline"`
}

type sink struct {
	delivery.NoCopies
	*server

	opts     delivery.Options
	composer *composer
}

// New checks the settings and returns the sink, which connects when it first has something to send.
func New(name string, cfg Config) (delivery.Sink, error) {
	s := &sink{}
	var err error
	if s.opts, err = cfg.Options(defaultConcurrency, defaultTimeout); err != nil {
		return nil, err
	}
	if s.server, err = newServer(cfg, s.opts.Concurrency); err != nil {
		return nil, err
	}
	if s.composer, err = newComposer(name, cfg); err != nil {
		return nil, err
	}
	if s.opts.ForPeople = true; cfg.Events == nil && strings.Contains(strings.Join(cfg.To, ""), "{{") {
		s.opts.Warnings = []string{"Its to comes from the event, and it has no events: each event without that field will be parked."}
	}
	return s, nil
}

func (s *sink) Options() delivery.Options { return s.opts }

// Send is given one item, as the sink has a concurrency.
func (s *sink) Send(ctx context.Context, batch delivery.Batch) []error {
	return []error{s.send(ctx, batch.Items[0])}
}

func (s *sink) send(ctx context.Context, item delivery.Item) error {
	msg, err := s.composer.compose(item)
	if err != nil {
		return delivery.Refuse(err)
	}
	ctx, cancel := context.WithTimeout(ctx, s.opts.Timeout)
	defer cancel()
	return s.with(ctx, func(session *smtp.Client) error { return submit(session, msg) })
}

func (s *sink) Check(ctx context.Context) ([]string, error) {
	err := s.with(ctx, func(session *smtp.Client) error {
		if err := session.Mail((&netmail.Address{Address: s.composer.from.Address}).String()); err != nil {
			return fmt.Errorf("MAIL FROM: %w", err)
		}
		return session.Reset()
	})
	if err != nil {
		return nil, err
	}
	return []string{s.address + " accepts the connection and the sender. Recipients are tried only if --send names this sink."}, nil
}

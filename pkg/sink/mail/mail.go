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

	From    string        `yaml:"from"`
	To      delivery.List `yaml:"to"`
	Subject string        `yaml:"subject"`
	Body    string        `yaml:"body"`

	delivery.Settings `yaml:",inline"`
}

type sink struct {
	*server

	events   []string
	policy   delivery.Policy
	composer *composer
}

// New checks the settings and returns the sink, which connects when it first has something to send.
func New(name string, cfg Config) (delivery.Sink, error) {
	s := &sink{}
	var err error
	if s.events, err = delivery.EventFilter(cfg.Events); err != nil {
		return nil, err
	}
	if s.policy, err = cfg.Policy(defaultConcurrency, defaultTimeout); err != nil {
		return nil, err
	}
	if s.server, err = newServer(cfg, s.policy); err != nil {
		return nil, err
	}
	if s.composer, err = newComposer(name, cfg); err != nil {
		return nil, err
	}
	if s.policy.ForPeople = true; cfg.Events == nil && strings.Contains(strings.Join(cfg.To, ""), "{{") {
		s.policy.Warnings = []string{"Its to comes from the event, and it has no events: each event without that field will be parked."}
	}
	return s, nil
}

func (s *sink) Traits() delivery.Traits {
	return delivery.Traits{Feed: delivery.Events, Batch: max(100, s.policy.Concurrency), Events: s.events}
}

func (s *sink) Policy() delivery.Policy { return s.policy }

func (s *sink) Send(ctx context.Context, items []delivery.Item) []error {
	return delivery.Each(ctx, items, s.policy.Concurrency, s.send)
}

func (s *sink) send(ctx context.Context, item delivery.Item) error {
	message, err := s.composer.compose(item)
	if err != nil {
		return delivery.Refuse(err)
	}
	ctx, cancel := context.WithTimeout(ctx, s.policy.Timeout)
	defer cancel()
	return s.with(ctx, func(session *smtp.Client) error { return submit(session, message) })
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

// Package webhook posts events, signed as the Standard Webhooks specification says.
package webhook

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/setting"
)

const inFlight = 8

// Config is a sink of type webhook.
type Config struct {
	URL    string   `yaml:"url"`
	Secret string   `yaml:"secret"`
	Events []string `yaml:"events"`
	CAFile string   `yaml:"ca_file"`
}

type sink struct {
	url    string
	events []string
	signer *standard.Webhook
	client *http.Client
}

// New checks the settings and returns the sink.
func New(cfg Config) (delivery.Sink, error) {
	u, err := delivery.ParseURL("url", cfg.URL, "http", "https")
	if err != nil {
		return nil, err
	}
	s := &sink{url: u.String()}
	secret := strings.TrimSpace(cfg.Secret)
	if s.signer, err = standard.NewWebhook(secret); err != nil || !strings.HasPrefix(secret, "whsec_") {
		return nil, setting.Errorf("secret", "must be whsec_ and a key in base64; make one with: echo whsec_$(openssl rand -base64 32)")
	}
	if s.events, err = delivery.EventFilter(cfg.Events); err != nil {
		return nil, err
	}
	if s.client, err = delivery.HTTPClient(cfg.CAFile); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sink) Traits() delivery.Traits {
	return delivery.Traits{Feed: delivery.Events, Batch: 100, Events: s.events}
}

func (s *sink) Send(ctx context.Context, items []delivery.Item) []error {
	return delivery.Each(ctx, items, inFlight, s.post)
}

func (s *sink) post(ctx context.Context, item delivery.Item) error {
	body, err := item.Body()
	if err != nil {
		return delivery.Refuse(err)
	}
	now := time.Now()
	signature, err := s.signer.Sign(item.ID(), now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return delivery.WithoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Presstime")
	request.Header.Set(standard.HeaderWebhookID, item.ID())
	request.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standard.HeaderWebhookSignature, signature)

	response, err := s.client.Do(request)
	if err != nil {
		return delivery.WithoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	// Reading frees the connection. The answer is never shown, as error pages repeat the URL.
	if response.ContentLength >= 0 {
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	}
	switch {
	case response.StatusCode/100 == 2:
		return nil
	case delivery.StatusRefuses(response.StatusCode):
		return delivery.Refuse(delivery.StatusError(response, ""))
	default:
		return delivery.StatusError(response, "")
	}
}

func (s *sink) Check(context.Context) ([]string, error) {
	return []string{"The settings are valid. Nothing was sent, as the receiver would take it for an event."}, nil
}

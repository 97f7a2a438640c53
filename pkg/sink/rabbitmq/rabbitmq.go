// Package rabbitmq publishes events as persistent, mandatory, confirmed messages.
package rabbitmq

import (
	"cmp"
	"crypto/tls"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/setting"
)

// Where the consumers of leadnews listen.
const (
	leadnewsQueue    = "news.up.for.es.queue"
	leadnewsExchange = "wm.news.up.or.down.topic"
)

// Config is a sink of type rabbitmq.
type Config struct {
	URL      string   `yaml:"url"`
	Format   string   `yaml:"format"`
	Exchange string   `yaml:"exchange"`
	Events   []string `yaml:"events"`
	CAFile   string   `yaml:"ca_file"`
}

type sink struct {
	delivery.NoCopies

	url      string
	trust    *tls.Config // nil leaves TLS to the URL's parameters
	leadnews bool
	exchange string
	events   []string

	session *session
}

// New checks the settings and returns the sink, which connects when it first has something to send.
func New(cfg Config) (delivery.Sink, error) {
	u, err := delivery.ParseURL("url", cfg.URL, "amqp", "amqps")
	if err != nil {
		return nil, err
	}
	s := &sink{url: u.String(), leadnews: cfg.Format == "leadnews", exchange: cmp.Or(cfg.Exchange, "presstime.events")}
	uri, err := amqp.ParseURI(s.url)
	switch {
	case err != nil:
		return nil, setting.Errorf("url", "must have the form amqp://USER:PASSWORD@HOST:5672/VHOST")
	case !s.leadnews && cfg.Format != "" && cfg.Format != "json":
		return nil, setting.Errorf("format", "must be json or leadnews")
	case s.leadnews && cfg.Exchange != "":
		return nil, setting.Errorf("exchange", "is fixed by the format leadnews")
	case s.leadnews && cfg.Events != nil:
		return nil, setting.Errorf("events", "are fixed by the format leadnews")
	case len(s.exchange) > 255:
		return nil, setting.Errorf("exchange", "is longer than 255 bytes")
	case s.leadnews:
		s.exchange = leadnewsExchange
	}
	if s.events, err = delivery.EventFilter(cfg.Events); err != nil {
		return nil, err
	}
	if cfg.CAFile != "" {
		if s.trust, err = trustWith(cfg.CAFile, uri); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// trustWith keeps the URL's client certificate and server name, which the library ignores once it is given a tls.Config.
func trustWith(caFile string, uri amqp.URI) (*tls.Config, error) {
	trust, err := delivery.TLS(caFile)
	if err != nil {
		return nil, err
	}
	trust.ServerName = uri.ServerName
	if uri.CertFile != "" && uri.KeyFile != "" {
		trust.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile) // each time, as it may have been renewed
			return &certificate, err
		}
	}
	return trust, nil
}

func (s *sink) Options() delivery.Options {
	if s.leadnews {
		return delivery.Options{Feed: delivery.States, BatchSize: batchSize}
	}
	return delivery.Options{Feed: delivery.Events, BatchSize: batchSize, Events: s.events}
}

// message is one publishing and where it goes.
type message struct {
	exchange, key string
	contentType   string
	body          []byte
}

func (s *sink) messages(item delivery.Item) ([]message, error) {
	if s.leadnews {
		return leadnewsMessages(item), nil
	}
	body, err := item.Body()
	return []message{{s.exchange, item.Type, "application/json", body}}, err
}

// leadnewsMessages tell of the article's state now and not of the event, as their consumers write
// is_down and see no version.
func leadnewsMessages(item delivery.Item) []message {
	id := []byte(strconv.FormatInt(item.Article.ID, 10))
	index := message{"", leadnewsQueue, "text/plain", id}
	up := message{leadnewsExchange, "news.up", "text/plain", id}
	down := message{leadnewsExchange, "news.down", "text/plain", id}
	switch {
	case !item.Up:
		return []message{down}
	case !item.Visible:
		return nil // hidden since by a direct write, which a news.up would undo
	case item.Type == delivery.Published && item.Article.Version <= 2:
		return []message{index} // it is up, so this version cannot have followed a news.down
	default:
		return []message{up, index} // search may have missed a publish while it was down
	}
}

package worker

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/sink/mail"
	"github.com/presstime/presstime/pkg/sink/pages"
	"github.com/presstime/presstime/pkg/sink/rabbitmq"
	"github.com/presstime/presstime/pkg/sink/search"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

// sinkDefinition is what a sink does, with what it takes from the rest of the file. It has no credentials, so that
// they can be rotated one replica at a time.
type sinkDefinition struct {
	Type     string           `yaml:"type"`
	Pages    *pages.Config    `yaml:",inline"`
	Search   *search.Config   `yaml:",inline"`
	RabbitMQ *rabbitmq.Config `yaml:",inline"`
	Webhook  *webhook.Config  `yaml:",inline"`
	Mail     *mail.Config     `yaml:",inline"`

	SiteURL string `yaml:"the base_url of the pages"`
}

var (
	urlLogin     = regexp.MustCompile(`://[^/]*@`)
	urlParameter = regexp.MustCompile(`[?&][^=&]*=[^&]*`)
	urlHost      = regexp.MustCompile(`^[^/]*//[^/?]*`)

	// secretName is that of a header or a parameter whose value is taken for a secret.
	secretName = regexp.MustCompile(`(?i)^[?&]code$|(key|password|secret|signature|token)$|(^|[^a-z])(auth|authorization|cookie|credential|jwt|sig)($|[^a-z])`)
)

func withoutSecrets(url string) string {
	return urlParameter.ReplaceAllStringFunc(urlLogin.ReplaceAllString(url, "://"), func(parameter string) string {
		if name, value, _ := strings.Cut(parameter, "="); secretName.MatchString(name) && !strings.Contains(value, "{{") {
			return name
		}
		return parameter
	})
}

func (c sinkConfig) define(name string, sink delivery.Sink, site *delivery.Site) engine.Definition {
	s, kind := c.Sinks[name], engine.Deliver.Kind(name)
	var d sinkDefinition
	var recipient string
	if site != nil && s.pages == nil {
		d.SiteURL = site.Base
	}
	switch {
	case s.pages != nil:
		p := *s.pages
		p.Template, p.StaticURL = sink.Options().Design.Template, new(site != nil && site.Kind == kind)
		if p.S3 != nil {
			p.S3 = new(*p.S3)
			p.S3.AccessKey, p.S3.SecretKey, p.S3.CAFile = "", "", ""
		} else {
			p.Dir = filepath.Clean(p.Dir)
		}
		d.Type, d.Pages = "pages", &p
	case s.search != nil:
		d.Type, d.Search = "search", &search.Config{URL: withoutSecrets(s.search.URL), Index: s.search.Index}
	case s.rabbitmq != nil:
		r := *s.rabbitmq
		r.URL, r.CAFile = withoutSecrets(r.URL), ""
		d.Type, d.RabbitMQ = "rabbitmq", &r
	case s.webhook != nil:
		w := *s.webhook
		recipient = engine.Hash(urlLogin.ReplaceAllString(w.URL, "://")) + engine.Hash(w.Headers)
		w.URL, w.Secret, w.Headers, w.CAFile = withoutSecrets(w.URL), nil, maps.Clone(w.Headers), ""
		maps.DeleteFunc(w.Headers, func(name, _ string) bool { return secretName.MatchString(name) })
		if len(w.Headers) == 0 {
			w.Headers = nil
		}
		if w.Format != "" { // a chat service has its secret in the path
			w.URL, w.ConsoleURL = urlHost.FindString(w.URL), cmp.Or(w.ConsoleURL, c.ConsoleURL)
		}
		d.Type, d.Webhook = "webhook", &w
	case s.mail != nil:
		m := *s.mail
		m.URL, m.Username, m.Password, m.CAFile, m.ConsoleURL = withoutSecrets(m.URL), "", "", "", cmp.Or(m.ConsoleURL, c.ConsoleURL)
		d.Type, d.Mail = "mail", &m
	}
	definition := engine.Define(kind, s.arrival, d)
	definition.Recipient = recipient
	return definition
}

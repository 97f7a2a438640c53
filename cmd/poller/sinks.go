package main

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/delivery/pages"
	"github.com/presstime/presstime/pkg/delivery/rabbitmq"
	"github.com/presstime/presstime/pkg/delivery/search"
	"github.com/presstime/presstime/pkg/delivery/webhook"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/setting"
)

var sinkName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,62}$`)

type sinkConfig struct {
	Sinks map[string]sinkSettings `yaml:"sinks"`
}

type sinkCommands struct {
	Forget forgetCommand `cmd:"" help:"Drop a sink, rule or schedule that is no longer configured, with its backlog."`
	Resync resyncCommand `cmd:"" help:"Rebuild the pages or the search index of a sink from the database."`
}

// sinkSettings is one sink. The field for its type is set, if it has a known one.
type sinkSettings struct {
	offset   int // in the file
	pages    *pages.Config
	search   *search.Config
	rabbitmq *rabbitmq.Config
	webhook  *webhook.Config
}

// UnmarshalYAML reads the sink as its type says, so that a key of another type is refused.
func (s *sinkSettings) UnmarshalYAML(decode func(any) error) (err error) {
	var keys map[string]ast.Node
	if err := decode(&keys); err != nil || keys["type"] == nil {
		return err
	}
	var sinkType string
	if err := yaml.NodeToValue(keys["type"], &sinkType); err != nil {
		return err
	}
	s.offset = keys["type"].GetToken().Position.Offset
	switch sinkType {
	case "pages":
		s.pages, err = decodeSink[pages.Config](decode)
	case "search":
		s.search, err = decodeSink[search.Config](decode)
	case "rabbitmq":
		s.rabbitmq, err = decodeSink[rabbitmq.Config](decode)
	case "webhook":
		s.webhook, err = decodeSink[webhook.Config](decode)
	}
	return err
}

func decodeSink[C any](decode func(any) error) (*C, error) {
	var sink struct {
		Type   string `yaml:"type"`
		Config C      `yaml:",inline"`
	}
	return &sink.Config, decode(&sink)
}

func (s sinkSettings) open(staticBase *string) (delivery.Sink, error) {
	switch {
	case s.pages != nil:
		return pages.New(*s.pages)
	case s.search != nil:
		return search.New(*s.search, staticBase)
	case s.rabbitmq != nil:
		return rabbitmq.New(*s.rabbitmq)
	case s.webhook != nil:
		return webhook.New(*s.webhook)
	}
	return nil, setting.Errorf("type", "must be pages, search, rabbitmq or webhook")
}

// names lists the sinks in the order of the file.
func (c sinkConfig) names() []string {
	return slices.SortedFunc(maps.Keys(c.Sinks), func(a, b string) int {
		return cmp.Or(cmp.Compare(c.Sinks[a].offset, c.Sinks[b].offset), cmp.Compare(a, b))
	})
}

// site returns the pages sink that sets static_url: the one that asks to, or else the first that does not decline.
func (c sinkConfig) site() (*pages.Config, error) {
	var first, chosen *pages.Config
	for _, name := range c.names() {
		switch p := c.Sinks[name].pages; {
		case p == nil:
		case p.StaticURL == nil:
			first = cmp.Or(first, p)
		case *p.StaticURL && chosen != nil:
			return nil, setting.Under(errors.New("only one sink can set it"), "sinks", name, "static_url")
		case *p.StaticURL:
			chosen = p
		}
	}
	return cmp.Or(chosen, first), nil
}

func (c sinkConfig) otherBases(site *pages.Config) *[]string {
	var bases []string
	for _, s := range c.Sinks {
		if s.pages != nil && s.pages != site && s.pages.BaseURL != "" {
			bases = append(bases, s.pages.BaseURL)
		}
	}
	return &bases
}

func (c sinkConfig) outbox(env environment, name string) (*delivery.Outbox, error) {
	if !sinkName.MatchString(name) {
		return nil, setting.Under(errors.New("a name has up to 63 letters, digits, dots, dashes and underscores"), "sinks", name)
	}
	site, err := c.site()
	if err != nil {
		return nil, err
	}
	var staticBase *string
	if site != nil {
		staticBase = &site.BaseURL
	}
	sink, err := c.Sinks[name].open(staticBase)
	if err != nil {
		return nil, setting.Under(err, "sinks", name)
	}
	cfg := delivery.Config{Name: name, Poller: env.poller}
	if c.Sinks[name].pages == site {
		cfg.StaticBase, cfg.OtherBases = staticBase, c.otherBases(site)
	}
	return delivery.New(env.db, sink, cfg), nil
}

// articleSinks returns the kinds of the sinks that are sent articles, and not only events.
func (c sinkConfig) articleSinks() []string {
	var kinds []string
	for name, s := range c.Sinks {
		if s.pages != nil || s.search != nil || s.rabbitmq != nil && s.rabbitmq.Format == "leadnews" {
			kinds = append(kinds, "deliver:"+name)
		}
	}
	return kinds
}

// sinkTasks returns each sink's outbox.
func (c sinkConfig) sinkTasks(env environment) ([]poll.Task, error) {
	var tasks []poll.Task
	for _, name := range c.names() {
		outbox, err := c.outbox(env, name)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, outbox)
	}
	return tasks, nil
}

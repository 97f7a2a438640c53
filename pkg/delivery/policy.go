package delivery

import (
	"strconv"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/setting"
)

// This file has what webhooks, chat and mail tell their outbox beyond delivery.Traits.

// DefaultTimeout is how long a destination has to answer.
const DefaultTimeout = 15 * time.Second

// Policy says how the events of a sink are sent.
type Policy struct {
	Timeout     time.Duration // of one attempt
	MaxAttempts int           // after which a delivery is parked; 0 is no limit
	ExpireAfter time.Duration // the age at which an event is skipped; 0 is no limit

	// Concurrency above 0 has Send called with one item at a time, and so many calls at once.
	Concurrency int
	// Interval is the least time between two calls of Send, for a sink that makes one message of a batch.
	Interval time.Duration

	ForPeople bool // it may be told the title of an article that readers cannot see
	AfterPage bool // an article's event waits until its page has been written or removed

	Warnings []string // what in the settings may not do what was meant
}

// PolicySink is a sink that has a policy.
type PolicySink interface{ Policy() Policy }

// Settings are the keys that such sinks share.
type Settings struct {
	Events      []string `yaml:"events"`
	Timeout     string   `yaml:"timeout"`
	Concurrency string   `yaml:"concurrency"`
	MaxAttempts string   `yaml:"max_attempts"`
	ExpireAfter string   `yaml:"expire_after"`
	CAFile      string   `yaml:"ca_file"`
	ConsoleURL  string   `yaml:"console_url"`
}

// Policy checks the settings. It is given the defaults that differ between sinks.
func (s Settings) Policy(concurrency int, timeout time.Duration) (Policy, error) {
	var p Policy
	var err error
	if p.Timeout, err = setting.Duration("timeout", s.Timeout, timeout); err != nil {
		return p, err
	}
	if p.ExpireAfter, err = setting.Duration("expire_after", s.ExpireAfter, 0); err != nil {
		return p, err
	}
	if p.Concurrency, err = count("concurrency", s.Concurrency, concurrency, 256); err != nil {
		return p, err
	}
	if p.MaxAttempts, err = count("max_attempts", s.MaxAttempts, 0, 1_000_000); err != nil {
		return p, err
	}
	switch {
	case p.Timeout < 100*time.Millisecond || p.Timeout > time.Hour:
		return p, setting.Errorf("timeout", "must be between 100ms and 1h")
	case s.ExpireAfter != "" && p.ExpireAfter < time.Second:
		return p, setting.Errorf("expire_after", "must be 1s or more; leave it out for no limit")
	}
	return p, nil
}

// count reads its own text, as the decoder would take 1.5 for 1.
func count(key, text string, fallback, most int) (int, error) {
	if text = strings.TrimSpace(text); text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, setting.Errorf(key, "must be a whole number from 1 to %d, or be left out", most)
	}
	return n, nil
}

// News is the article that an event is about.
type News struct {
	ID    int64 // 0 if it has no row in wm_news
	Title string
}

// Site is a pages sink.
type Site struct {
	Kind engine.Kind
	Base string
}

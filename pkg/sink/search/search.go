// Package search keeps a document for each visible article in Elasticsearch or OpenSearch.
package search

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/setting"
)

const maxAnswerBytes = 16 << 20

//go:embed index.json
var indexDefinition []byte

// Config is a sink of type search.
type Config struct {
	URL      string `yaml:"url"`
	Index    string `yaml:"index"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
	APIKey   string `yaml:"api_key"`
	CAFile   string `yaml:"ca_file"`
}

type sink struct {
	cfg    Config
	url    *url.URL
	site   *delivery.Site
	client *http.Client
}

// New checks the settings and returns the sink. With a site, a document can name its page before that is written.
func New(cfg Config, site *delivery.Site) (delivery.Sink, error) {
	u, err := delivery.ParseURL("url", cfg.URL, "http", "https")
	if err != nil {
		return nil, err
	}
	cfg.Index, cfg.APIKey = cmp.Or(cfg.Index, "app_info_article"), strings.TrimSpace(cfg.APIKey)
	switch {
	case cfg.Index != strings.ToLower(cfg.Index) || strings.ContainsAny(cfg.Index, `\/*?"<>| ,#:%`) || strings.ContainsAny(cfg.Index[:1], "-_+."):
		return nil, setting.Errorf("index", `must be in lower case, begin with a letter or digit, and have no space or any of \ / * ? " < > | , # : %%`)
	case cfg.APIKey != "" && (cfg.Username != "" || u.User != nil):
		return nil, setting.Errorf("api_key", "use either this or a username")
	case cfg.Password != "" && cfg.Username == "":
		return nil, setting.Errorf("password", "needs a username")
	}
	client, err := delivery.HTTPClient(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	return &sink{cfg: cfg, url: u, site: site, client: client}, nil
}

func (s *sink) Options() delivery.Options {
	return delivery.Options{Feed: delivery.Copies, BatchSize: 1000}
}

// cause is the engine's account of an error.
type cause struct {
	Type   string `json:"type"`
	Reason string `json:"reason"`
}

func (c cause) String() string { return strings.TrimSuffix(c.Type+": "+c.Reason, ": ") }

// answer is a response, read whole. Its err is set unless the status is a success.
type answer struct {
	status int
	body   []byte
	cause  cause
	err    error
}

func (s *sink) call(ctx context.Context, method, path, contentType string, body []byte) answer {
	path, query, _ := strings.Cut(path, "?")
	address := s.url.JoinPath(path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return answer{err: delivery.WithoutURL(err)}
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if s.cfg.APIKey != "" {
		request.Header.Set("Authorization", "ApiKey "+s.cfg.APIKey)
	} else if s.cfg.Username != "" {
		request.SetBasicAuth(s.cfg.Username, s.cfg.Password)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return answer{err: delivery.WithoutURL(err)}
	}
	defer func() { _ = response.Body.Close() }()
	a := answer{status: response.StatusCode}
	if a.body, a.err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)); a.status/100 == 2 {
		return a
	}
	var failure struct{ Error cause }
	_ = json.Unmarshal(a.body, &failure) // a proxy's answer is no JSON, and its status is enough
	a.cause, a.err = failure.Error, delivery.StatusError(response, failure.Error.String())
	return a
}

func post[B any](ctx context.Context, s *sink, path string, body B) answer {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer{err: err}
	}
	return s.call(ctx, http.MethodPost, path, "application/json", encoded)
}

func decode[T any](a answer, into *T) error {
	if a.err != nil {
		return a.err
	}
	return json.Unmarshal(a.body, into)
}

// ensureIndex comes before every batch: the engine would itself create a deleted index, without our mapping.
func (s *sink) ensureIndex(ctx context.Context) error {
	switch found := s.call(ctx, http.MethodHead, s.cfg.Index, "", nil); found.status {
	case http.StatusNotFound:
	case http.StatusForbidden:
		return nil // an account that may only write
	default:
		return found.err
	}
	created := s.call(ctx, http.MethodPut, s.cfg.Index, "application/json", indexDefinition)
	if created.err != nil && created.cause.Type != "resource_already_exists_exception" {
		return fmt.Errorf("create the index %s: %w", s.cfg.Index, created.err)
	}
	return nil
}

func (s *sink) Check(ctx context.Context) ([]string, error) {
	switch found := s.call(ctx, http.MethodHead, s.cfg.Index, "", nil); found.status {
	case http.StatusNotFound:
		return []string{"The index " + s.cfg.Index + " will be created."}, nil
	case http.StatusForbidden:
		return []string{"This account may not look at the index " + s.cfg.Index + ", so it will not be created if it is missing.",
			"If that is an alias, the removal of a document that Presstime has not written cannot be confirmed, and is parked."}, nil
	case http.StatusUnauthorized:
		return nil, errors.Join(found.err, errors.New("set username and password, or api_key"))
	default:
		return nil, found.err
	}
}

func (s *sink) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

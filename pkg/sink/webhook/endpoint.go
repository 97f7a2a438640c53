package webhook

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/setting"
)

// Endpoint is what a webhook and a chat sink have in common.
type Endpoint struct {
	delivery.NoCopies

	client  *http.Client
	headers http.Header
}

// NewEndpoint checks the settings that do not depend on the format.
func NewEndpoint(cfg Config, timeout time.Duration) (*Endpoint, error) {
	e := &Endpoint{}
	var err error
	if e.headers, err = parseHeaders(cfg.Headers); err != nil {
		return nil, err
	}
	if e.client, err = delivery.HTTPClient(cfg.CAFile); err != nil {
		return nil, err
	}
	e.client.Timeout = timeout
	return e, nil
}

var ownHeaders = []string{"Content-Length", "Transfer-Encoding", "Connection", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}

// parseHeaders never quotes a value, nor a name that may be a misplaced one.
func parseHeaders(given map[string]string) (http.Header, error) {
	headers := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, mistake := strings.TrimSpace(given[name]), ""
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, setting.Errorf("headers", "has a name with a space or a mark in it; write each header as NAME: VALUE")
		case slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)):
			mistake = "is set by Presstime"
		case headers.Get(name) != "":
			mistake = "is given twice"
		case !httpguts.ValidHeaderFieldValue(value):
			mistake = "has a line break or a control character in it"
		case strings.Contains(value, "{{."):
			mistake = "cannot use the event: only url and body can"
		}
		if mistake != "" {
			return nil, setting.Under(setting.Errorf(name, "%s", mistake), "headers")
		}
		headers.Set(name, value)
	}
	return headers, nil
}

// Do adds the configured headers to a request, and sends it.
func (e *Endpoint) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "Presstime")
	if request.ContentLength > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, e.headers)
	request.Host = cmp.Or(e.headers.Get("Host"), request.Host)
	response, err := e.client.Do(request)
	return response, delivery.WithoutURL(err)
}

// Outcome is what the status of an answer says. detail goes into its error.
func Outcome(response *http.Response, detail string) error {
	switch {
	case response.StatusCode/100 == 2:
		return nil
	case response.StatusCode == http.StatusGone:
		return delivery.Gone{Err: delivery.StatusError(response, detail)}
	case delivery.StatusRefuses(response.StatusCode):
		return delivery.Refuse(delivery.StatusError(response, detail))
	}
	return delivery.StatusError(response, detail)
}

// Check sends nothing, as the receiver would take it for an event.
func (e *Endpoint) Check(context.Context) ([]string, error) {
	return []string{"The settings are valid. Nothing is sent unless --send names this sink."}, nil
}

// Close hangs up.
func (e *Endpoint) Close() error {
	e.client.CloseIdleConnections()
	return nil
}

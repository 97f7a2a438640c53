package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/sink/message"
)

// sampleData has the fields of Presstime's own events, for templates that use them.
const sampleData = `{"newsId": "0", "articleId": "0", "version": 0, "title": "A test from Presstime", "url": "/presstime-test.html",
	"rule": "test", "key": "0", "dueAt": "2000-01-01T00:00:00+00:00", "kind": "test", "attempts": 0, "error": "this is only a test",
	"schedule": "test", "slot": "2000-01-01T00:00:00+00:00", "previousSlot": "1999-12-31T00:00:00+00:00", "triggered": true}`

// testMessage is an event that never happened. The database has no part in it.
type testMessage struct {
	name string
	sink delivery.Sink
	data string
}

// testMessage is nil without --send.
func (f CheckOptions) testMessage(c sinkConfig) (*testMessage, error) {
	name := engine.Deliver.Parse(f.Send).Name()
	settings, known := c.Sinks[name]
	switch {
	case f.Send == "" && f.Data != "":
		return nil, errors.New("--data only goes with --send")
	case f.Send == "":
		return nil, nil //nolint:nilnil // none was asked for
	case !known:
		return nil, fmt.Errorf("--send: the configuration has no sink %q; it has: %s", name, cmp.Or(strings.Join(c.names(), ", "), "none"))
	case settings.events() == nil:
		return nil, fmt.Errorf("--send: %s is sent articles, where a test would show to readers; check tries it without --send", name)
	case f.Data != "" && !json.Valid([]byte(f.Data)):
		return nil, errors.New(`--data must be JSON, such as '{"row": {"email": "you@example.com"}}'`)
	}
	sink, err := c.open(name, nil)
	return &testMessage{name, sink, cmp.Or(f.Data, sampleData)}, err
}

func (m *testMessage) limit() time.Duration { return checkTimeout + m.sink.Options().Timeout }

func (m *testMessage) send(ctx context.Context) ([]string, error) {
	defer func() { _ = m.sink.Close() }()
	item := delivery.Item{Nonce: strings.ToLower(rand.Text()[:12]), Type: delivery.TestEvent, At: time.Now(), Data: m.data}
	err := m.sink.Send(ctx, delivery.Batch{Items: []delivery.Item{item}})[0]
	if err != nil && strings.Contains(err.Error(), message.ErrMissing.Error()) {
		return nil, fmt.Errorf("%w; give the test its fields with --data", err)
	} else if err != nil {
		return nil, err
	}
	return []string{"The destination accepted " + item.ID() + "."}, nil
}

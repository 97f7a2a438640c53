// Package limit bounds the memory of the requests under way, by having them wait their turn.
//
// A request takes its shares in one order, each at once, so that no two can wait for each other. The
// one that every client needs, for the work itself, is never held while the network is awaited.
package limit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/presstime/presstime/pkg/article"
)

// Budgets count bytes of text. Work on it takes up to ten times as much memory.
const (
	receivingBytes = 10 << 20
	turnBytes      = 16 << 20
	workingBytes   = 10 << 20 // two of the largest bodies

	// leastBytes is what any request counts for. So much of a body is read with no share, as it is no more than a connection costs.
	leastBytes = 16 << 10

	// longestWait leaves a request time for its work.
	longestWait = 20 * time.Second
)

// A request that gets one of these has not been served.
var (
	ErrBusy       = errors.New("the api is busy with other requests, so nothing was done; try again shortly")
	ErrTooLarge   = errors.New("the body is too large")
	ErrUnreadable = errors.New("the body came too slowly or broke off, so nothing was done")
)

// Gate admits the requests of one process.
type Gate struct {
	// Those with no token queue apart, so that however many or slow they are, they keep no editor out.
	known, anonymous queues
	working          *article.Budget
}

type queues struct {
	receiving *article.Budget // bodies, until their request has a turn
	turns     *article.Budget // requests, until their answer is sent
}

// NewGate returns a gate with nothing under way.
func NewGate() *Gate {
	newQueues := func() queues { return queues{article.NewBudget(receivingBytes), article.NewBudget(turnBytes)} }
	return &Gate{newQueues(), newQueues(), article.NewBudget(workingBytes)}
}

// Terms are what a gate needs to know of a request.
type Terms struct {
	Anonymous bool
	MaxBody   int64

	// Weigh returns the bytes of text that serving it takes in, from its body and from the database. An error refuses it.
	Weigh func(body []byte) (int64, error)
}

// Serve reads the body, calls next when there is memory for it, and then sends its answer. If it
// returns an error, it has not called next or sent anything.
func (g *Gate) Serve(w http.ResponseWriter, r *http.Request, terms Terms, next http.HandlerFunc) error {
	q := g.known
	if terms.Anonymous {
		q = g.anonymous
	}
	waiting, cancel := context.WithTimeout(r.Context(), longestWait)
	defer cancel()

	body, release, err := q.receive(waiting, w, r, terms.MaxBody)
	defer release()
	if err != nil {
		return err
	}
	weight, err := terms.Weigh(body)
	if err != nil {
		return err
	}
	turn, err := q.turns.Take(waiting, leastBytes+weight)
	if err != nil {
		return ErrBusy
	}
	defer turn.Release()
	work, err := g.working.Take(waiting, leastBytes+weight)
	if err != nil {
		return ErrBusy
	}
	defer work.Release()
	release()

	answer := &recorder{header: w.Header()}
	received := r.WithContext(r.Context()) // a copy, as the server keeps r until the answer is sent
	received.Body = io.NopCloser(bytes.NewReader(body))
	next(answer, received)
	work.Release()

	w.WriteHeader(cmp.Or(answer.status, http.StatusOK))
	_ = transfer(w, answer.Reader(), turn, http.NewResponseController(w).SetWriteDeadline) // a client that has gone cannot be told
	return nil
}

// receive reads a body. The caller must call release, also after an error.
func (q queues) receive(ctx context.Context, w http.ResponseWriter, r *http.Request, most int64) (body []byte, release func(), err error) {
	release = func() {}
	source := http.MaxBytesReader(w, r.Body, most)
	refuse := func(cause error) error {
		_, _ = io.Copy(io.Discard, source) // many clients read no answer until they have sent all
		return cause
	}
	if r.ContentLength > most {
		return nil, release, refuse(ErrTooLarge)
	}
	if body, err = io.ReadAll(io.LimitReader(source, leastBytes)); err == nil && len(body) == leastBytes {
		size := r.ContentLength
		if size < 0 {
			size = most
		}
		share, busy := q.receiving.Take(ctx, size)
		if busy != nil {
			return nil, release, refuse(ErrBusy)
		}
		whole := bytes.NewBuffer(body)
		whole.Grow(max(int(r.ContentLength)-len(body), 0))
		err = transfer(whole, source, share, http.NewResponseController(w).SetReadDeadline)
		body, release = whole.Bytes(), share.Release
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, release, ErrTooLarge
	} else if err != nil {
		return nil, release, ErrUnreadable
	}
	return body, release, nil
}

// recorder keeps an answer, so that its handler waits for no client.
type recorder struct {
	Buffer

	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

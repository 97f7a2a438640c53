// Package delivery takes events from the outbox to the sinks, at least once.
//
// A pass leases a batch, sends it with no database lock held, and records what came of each item.
// A lease is short and is renewed, and one that runs out is taken over.
// A claim passes over articles that are in flight, but cannot see one made at the same moment.
// A write that was overtaken is followed by another of the article's latest state.
package delivery

import (
	"context"
	"errors"
)

// Sink is a destination. Its calls never overlap, unless it asks for that.
type Sink interface {
	Traits() Traits

	// Send returns an outcome for each item, by the deadline of ctx: nil, a Refusal, ErrNotTried,
	// or any other error for an outage. Errors are logged and stored, so they hold no secret.
	Send(ctx context.Context, items []Item) []error

	// Check tests the destination and changes nothing there. Notes are advice.
	Check(ctx context.Context) (notes []string, err error)
}

// Feed is what a sink is given.
type Feed int

const (
	// Events are items as they happened, with no Article.
	Events Feed = iota
	// States are items with their article's state at the time of sending, without its content.
	States
	// Copies are whole articles as they are now, each once in a batch. Such a sink can be rebuilt.
	Copies
)

// Traits tell the outbox how to feed a sink.
type Traits struct {
	Feed  Feed
	Batch int // items in one Send; earlier events of the same articles can double it

	// Events are the types that a sink of Events takes; * stands for any text.
	Events []string
}

// ErrNotTried is the outcome of an item that was left for the next batch.
var ErrNotTried = errors.New("not tried")

// Refusal is the outcome of an item that the destination will never take. It parks the item.
type Refusal struct{ error }

// Refuse marks err as a Refusal.
func Refuse(err error) error { return Refusal{err} }

// errExpired is the outcome of an event that is older than its sink's expire_after, or of an update that a takedown has superseded. It is recorded as skipped.
var errExpired = errors.New("expired")

// All gives every one of n items the same outcome.
func All(n int, outcome error) []error {
	outcomes := make([]error, n)
	for i := range outcomes {
		outcomes[i] = outcome
	}
	return outcomes
}

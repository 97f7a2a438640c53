package engine

import "context"

// This file marks the passes of a run that has to end once nothing more can be done, as `poller once` does.

type drainKey struct{}

// MarkDrain marks the passes that are made with the returned context.
func MarkDrain(ctx context.Context) context.Context { return context.WithValue(ctx, drainKey{}, true) }

// IsDrain reports whether ctx came from Mark.
func IsDrain(ctx context.Context) bool { return ctx.Value(drainKey{}) != nil }

package pg

import "context"

// This file marks statements that must leave the last connection of their pool to others.

type priorityKey struct{}

// LowPriority marks the statements that are made with the returned context.
func LowPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, true)
}

// IsLow reports whether ctx came from Low.
func IsLow(ctx context.Context) bool { return ctx.Value(priorityKey{}) != nil }

// Package priority marks statements that must leave the last connection of their pool to others.
package priority

import "context"

type key struct{}

// Low marks the statements that are made with the returned context.
func Low(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// IsLow reports whether ctx came from Low.
func IsLow(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// Package health lets a pass that may take long say early that the faults of earlier passes are over.
package health

import "context"

type key struct{}

// Listen has well called for each Well with the returned context.
func Listen(ctx context.Context, well func()) context.Context {
	return context.WithValue(ctx, key{}, well)
}

// Well says so to the listener, if there is one.
func Well(ctx context.Context) {
	if well, ok := ctx.Value(key{}).(func()); ok {
		well()
	}
}

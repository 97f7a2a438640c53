package engine

import "context"

// This file lets a pass that may take long say early that the faults of earlier passes are over.

type healthKey struct{}

// ListenForHealth has well called for each Well with the returned context.
func ListenForHealth(ctx context.Context, well func()) context.Context {
	return context.WithValue(ctx, healthKey{}, well)
}

// Well says so to the listener, if there is one.
func Well(ctx context.Context) {
	if well, ok := ctx.Value(healthKey{}).(func()); ok {
		well()
	}
}

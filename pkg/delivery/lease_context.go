package delivery

import "context"

// Lease is what a sink may know of the claim under which it is given a batch.
type Lease struct {
	Name     string
	Replaces []string    // leases that had some of the batch, and whose pollers may only be frozen
	Held     func() bool // false once another poller may have taken it over
}

type leaseKey struct{}

// WithLease gives the lease to whoever is called with the returned context.
func WithLease(ctx context.Context, lease Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, lease)
}

// LeaseOf returns that lease. Without one, it has no name and is always held.
func LeaseOf(ctx context.Context) Lease {
	if lease, ok := ctx.Value(leaseKey{}).(Lease); ok {
		return lease
	}
	return Lease{Held: func() bool { return true }}
}

//go:build integration

package e2e

import (
	"testing"
)

func TestNothingShowsUntilASynchronousStandbyHasItBehindPgBouncer(t *testing.T) {
	t.Parallel()
	testStandbyAway(t, func(t *testing.T, direct string) string { return startPgBouncer(t, direct, "default_pool_size = 20") })
}

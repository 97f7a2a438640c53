package pg

import (
	"fmt"
	"time"
)

// LifetimeError is the cause of a context that ended because its poller was to run only for so long.
type LifetimeError struct{ For time.Duration }

func (e LifetimeError) Error() string { return fmt.Sprintf("--for %s has passed", e.For) }

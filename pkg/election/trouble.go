package election

import (
	"log/slog"
	"time"
)

const repeatWarning = time.Minute

// trouble logs a lasting failure once a minute, and its end once.
type trouble struct {
	log    *slog.Logger
	with   string
	warned time.Time
}

func (t *trouble) began(err error) {
	if t.warned.IsZero() || time.Since(t.warned) > repeatWarning {
		t.warned = time.Now()
		t.log.Warn(t.with+" is failing", "error", err)
	}
}

func (t *trouble) ended() {
	if !t.warned.IsZero() {
		t.warned = time.Time{}
		t.log.Info(t.with + " works again")
	}
}

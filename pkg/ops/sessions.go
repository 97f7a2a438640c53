package ops

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

func digest(session string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(session))) }

// SignOut has every replica refuse a session, which lasts for so long at most.
func (b *Board) SignOut(ctx context.Context, session string, lasts time.Duration) error {
	if _, err := b.db.ExecContext(ctx, `
		WITH expired AS (DELETE FROM presstime.signed_out WHERE until < least(now(), $3)) -- either clock may be ahead
		INSERT INTO presstime.signed_out (session, until) VALUES ($1, now() + make_interval(secs => $2) + interval '1 day')
		ON CONFLICT DO NOTHING`, digest(session), lasts.Seconds(), time.Now()); err != nil {
		return fmt.Errorf("record the sign-out: %w", err)
	}
	return nil
}

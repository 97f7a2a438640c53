package main

import (
	"fmt"
	"strings"
	"time"
)

// retention is a duration that may also be written in days. Zero keeps everything.
type retention time.Duration

func (r *retention) UnmarshalText(text []byte) error {
	number, inDays := strings.CutSuffix(strings.TrimSpace(string(text)), "d")
	scale := time.Duration(1)
	if inDays {
		number, scale = number+"h", 24
	}
	const century = 100 * 365 * 24 * time.Hour
	d, err := time.ParseDuration(number)
	if err != nil || (inDays && strings.Trim(number, "0123456789.") != "h") || d < 0 || d > century/scale || (d != 0 && d*scale < time.Second) {
		return fmt.Errorf("%q is not a time from 1s to 36500d: write 30d or 12h, say, or 0 to keep everything", text)
	}
	*r = retention(d * scale)
	return nil
}

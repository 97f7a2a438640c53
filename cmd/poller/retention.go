package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// retention is a duration that may also be written in days. Zero keeps everything.
type retention time.Duration

func (r *retention) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	if days, err := strconv.ParseFloat(strings.TrimSuffix(typed, "d"), 64); err == nil && strings.HasSuffix(typed, "d") {
		typed = fmt.Sprintf("%fh", 24*days)
	}
	d, err := time.ParseDuration(typed)
	if err != nil || (d != 0 && d < time.Second) {
		return fmt.Errorf("cannot keep things for %q: write 30d or 12h, say, or 0 to keep everything", text)
	}
	*r = retention(d)
	return nil
}

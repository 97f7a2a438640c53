package main

import (
	"errors"
	"time"

	"github.com/presstime/presstime/pkg/setting"
)

// longDuration is a flag's duration that may be written in days. Zero is no limit.
type longDuration time.Duration

func (l *longDuration) UnmarshalText(text []byte) error {
	d, err := setting.Duration("", string(text), -1) // blank is refused below
	if err != nil || (d != 0 && d < time.Second) {
		return errors.New("write a second or more, such as 12h or 30d, or 0 for no limit")
	}
	*l = longDuration(d)
	return nil
}

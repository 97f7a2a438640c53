package setting

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	watchInterval = time.Second
	// settleTime is how long changed files have to stay as they are. Half a file may be valid, and mean something else.
	settleTime = 2 * time.Second
)

// ErrWritten is for a reload that finds its files written since they were loaded. A watch then loads them again.
var ErrWritten = errors.New("a file was written while it was being read")

// Reloads say when settings are read again.
type Reloads struct {
	HangUps <-chan os.Signal
	Watch   bool // also when their files change
}

// Follow reloads settings that were read from files, until ctx ends. load notes what it reads and changes nothing.
// apply puts that in force, and is told whether the watch asked for it. report hears how each reload went.
//
// A watch compares contents on a timer, so it does not matter how a file was replaced, or on what file system.
func Follow[T any](ctx context.Context, when Reloads, files Files, load func(Files) (T, error), apply func(settings T, watched bool) error, report func(error)) {
	var ticks <-chan time.Time
	if when.Watch {
		ticks = time.Tick(watchInterval)
	}
	refusal := files.refusePipes()
	for {
		watched := false
		select {
		case <-ctx.Done():
			return
		case <-when.HangUps:
		case <-ticks:
			if watched = files.changed(); !watched {
				continue
			}
		}
		if refusal != nil {
			files = files.now()
			report(refusal)
			continue
		}
		read := Files{}
		settings, err := load(read)
		if watched {
			select {
			case <-ctx.Done():
				return
			case <-time.After(settleTime):
			}
			if read.Written() {
				continue
			} else if err == nil {
				err = read.refuseEmpty()
			}
		}
		if err == nil {
			err = apply(settings, watched)
		}
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, ErrWritten) {
			files = read
		}
		if err == nil {
			refusal = files.refusePipes()
		}
		report(err)
	}
}

// refusePipes is for what is no regular file. Read again, that would seem empty, or block.
func (f Files) refusePipes() error {
	for path := range f {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is no regular file, and can be read only once", path)
		}
	}
	return nil
}

// refuseEmpty is for a writer that takes its time: `generate > FILE` leaves the file empty until it is done, or for good.
func (f Files) refuseEmpty() error {
	for path, version := range f {
		if version.Digest == sha256.Sum256(nil) {
			return fmt.Errorf("%s is empty; if that is meant, write a comment in it", path)
		}
	}
	return nil
}

package main

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"
)

// reading is a row of chaos.reading.
type reading struct {
	Client  string     `json:"client"`
	Edition int        `json:"edition"`
	Began   time.Time  `json:"began"`
	Ended   *time.Time `json:"ended"`
}

// pollerLog stores a poller's output, and notes from it when the poller has read each file that it was given.
// That can be long after the signal, if it is frozen or waits for the database.
type pollerLog struct {
	client string
	file   *os.File

	mu       sync.Mutex
	readings []reading
	partial  []byte // of a line
	spoken   bool   // this process has logged something
}

func (l *pollerLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spoken, l.partial = true, append(l.partial, data...)
	for {
		line, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return l.file.Write(data)
		}
		if bytes.Contains(line, []byte(`"msg":"started"`)) || bytes.Contains(line, []byte(`"msg":"configuration reloaded"`)) {
			l.endReadings()
			l.readings[len(l.readings)-1].Ended = new(time.Now()) // an earlier line may have answered an earlier signal
		}
		l.partial = rest
	}
}

func (l *pollerLog) endReadings() {
	for i := len(l.readings) - 1; i >= 0 && l.readings[i].Ended == nil; i-- {
		l.readings[i].Ended = new(time.Now())
	}
}

// given notes that the poller is about to be started or reloaded with an edition.
func (l *pollerLog) given(edition int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readings = append(l.readings, reading{Client: l.client, Edition: edition, Began: time.Now()})
}

// exited notes that the process has ended.
func (l *pollerLog) exited() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endReadings()
	l.partial, l.spoken = nil, false
}

func (l *pollerLog) hasSpoken() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spoken
}

func (l *pollerLog) all() []reading {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.readings)
}

package main

import (
	"slices"
	"time"
)

// clockJump is known to model/1-changes.sql, which takes it off the times that the database noted.
const clockJump = 2 * time.Hour

// clockEnv has libfaketime read its file once a second, and not at every look at the clock. PostgreSQL looks in
// the signal handler of its timeouts, where opening a file can corrupt the heap. Faking the times of files
// takes a lock, which a process that crashes leaves held.
func (s *site) clockEnv() []string {
	if s.clock == nil {
		return nil
	}
	env := slices.DeleteFunc(s.clock.Env(), func(setting string) bool { return setting == "FAKETIME_NO_CACHE=1" })
	return append(env, "FAKETIME_CACHE_DURATION=0", "NO_FAKE_STAT=1")
}

// setClock writes the file just before a whole second, when every process reads it, so that they jump together.
func (s *site) setClock(offset time.Duration) error {
	const margin = 10 * time.Millisecond
	second := time.Now().Add(margin).Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(second) - margin)
	defer time.Sleep(margin)
	return s.clock.Set(offset)
}

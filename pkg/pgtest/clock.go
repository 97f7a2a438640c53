package pgtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Clock is the wall clock of the servers that are started with its Env. It can jump, by Debian's
// libfaketime. Their monotonic clock is left alone.
type Clock struct {
	library string
	dir     *TempDir
}

// NewClock returns a clock that is right until it is set.
func NewClock() (*Clock, error) {
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1") // fails only on a bad pattern
	if len(libraries) == 0 {
		return nil, errors.New("libfaketime is missing: run `apt-get install libfaketime`")
	}
	dir, err := NewTempDir()
	if err != nil {
		return nil, err
	}
	c := &Clock{library: libraries[0], dir: dir}
	if err := c.write(0); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return c, nil
}

// Env is for PostgresOptions. It has libfaketime read its file once a second, and not at every look at the
// clock: PostgreSQL looks in the signal handler of its timeouts, where opening a file can corrupt the heap. Faking
// the times of files takes a lock, which a process that crashes leaves held.
func (c *Clock) Env() []string {
	return []string{
		"LD_PRELOAD=" + c.library,
		"FAKETIME_TIMESTAMP_FILE=" + c.file(),
		"FAKETIME_CACHE_DURATION=0",
		"NO_FAKE_STAT=1",
		"FAKETIME_DONT_FAKE_MONOTONIC=1",
	}
}

// Set puts the clock ahead of the real time by offset. A negative one puts it behind, and zero puts it right. It waits
// for the next whole second, when every process reads the file, so that they jump together.
func (c *Clock) Set(offset time.Duration) error {
	const margin = 10 * time.Millisecond
	time.Sleep(time.Until(nextSecond(time.Now().Add(margin))) - margin)
	err := c.write(offset)
	time.Sleep(time.Until(nextSecond(time.Now())) + margin)
	return err
}

func nextSecond(t time.Time) time.Time { return t.Truncate(time.Second).Add(time.Second) }

// write never leaves the file half written.
func (c *Clock) write(offset time.Duration) error {
	aside := c.file() + ".new"
	err := os.WriteFile(aside, fmt.Appendf(nil, "%+f\n", offset.Seconds()), 0o644)
	if err == nil {
		err = errors.Join(os.Chmod(aside, 0o644), os.Rename(aside, c.file()))
	}
	if err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	return nil
}

// Close removes the clock's files. Stop its servers first.
func (c *Clock) Close() error {
	removeStaleSharedMemory()
	return c.dir.Remove()
}

// removeStaleSharedMemory does the clean-up that libfaketime's README asks for. A server that crashes
// exits without it, and a later process with the same id would then fail to start.
func removeStaleSharedMemory() {
	const memory, semaphore = "/dev/shm/faketime_shm_", "/dev/shm/sem.faketime_sem_"
	files, _ := filepath.Glob(memory + "*")
	for _, file := range files {
		pid := strings.TrimPrefix(file, memory)
		if _, err := os.Stat("/proc/" + pid); errors.Is(err, os.ErrNotExist) {
			_, _ = os.Remove(file), os.Remove(semaphore+pid) // another user's are not ours to remove
		}
	}
}

func (c *Clock) file() string { return filepath.Join(c.dir.Path, "offset") }

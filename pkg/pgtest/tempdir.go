package pgtest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitorScript removes $1 when its input ends. An end without a line means
// that the owner died, and its servers get a moment to stop first.
const janitorScript = `read -r _ || sleep 3; rm -rf -- "$1"`

// TempDir is a temporary directory that goes away even if this process panics or is killed.
type TempDir struct {
	Path    string
	janitor *exec.Cmd
	input   io.WriteCloser
}

// NewTempDir makes a directory that servers running as another user can enter.
func NewTempDir() (*TempDir, error) {
	if os.Geteuid() == 0 {
		return newTempDir("/tmp") // Root's TMPDIR may be closed to other users.
	}
	return newTempDir("")
}

// newMemoryDir is NewTempDir in memory, where there is room. A container often has only 64 MB there.
func newMemoryDir() (*TempDir, error) {
	const memory, room = "/dev/shm", 2 << 30
	var fs syscall.Statfs_t
	if syscall.Statfs(memory, &fs) != nil || int64(fs.Bavail)*int64(fs.Bsize) < room { //nolint:unconvert // The types differ by system.
		return NewTempDir()
	}
	return newTempDir(memory)
}

func newTempDir(parent string) (*TempDir, error) {
	path, err := os.MkdirTemp(parent, "presstime-")
	if err != nil {
		return nil, err
	}
	d := &TempDir{Path: path, janitor: exec.Command("/bin/sh", "-c", janitorScript, "janitor", path)}
	d.janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of reach of Ctrl-C.
	if d.input, err = d.janitor.StdinPipe(); err == nil {
		err = errors.Join(os.Chmod(path, 0o711), d.janitor.Start())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare %s: %w", path, err), os.Remove(path))
	}
	return d, nil
}

// Remove deletes the directory now. Calling it again does nothing.
func (d *TempDir) Remove() error {
	if d.janitor.ProcessState != nil {
		return nil
	}
	_, err := io.WriteString(d.input, "\n")
	if err = errors.Join(err, d.janitor.Wait()); err != nil {
		return fmt.Errorf("remove %s: %w", d.Path, err)
	}
	return nil
}

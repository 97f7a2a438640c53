package pages

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/presstime/presstime/pkg/delivery"
)

// place is an open folder. Paths are looked up from there, so a mount that drops cannot send a change elsewhere.
// Those of pages do not go through os.Root, which refuses a link that leads out of the folder.
type place struct {
	root *os.Root
	top  *os.File
	fd   int
}

func enter(f delivery.Folder) (*place, error) {
	root, err := f.Open()
	if err != nil {
		return nil, err
	}
	top, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &place{root, top, int(top.Fd())}, nil
}

func (p *place) leave() { _, _ = p.top.Close(), p.root.Close() }

func (p *place) full(path string) string { return filepath.Join(p.root.Name(), path) }

// do repeats a call that a signal interrupts, as package os does, and names the file in its error.
func (p *place) do(op, path string, call func() error) error {
	for {
		if err := call(); err == nil {
			return nil
		} else if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: p.full(path), Err: err}
		}
	}
}

func (p *place) openFile(path string, flags int) (*os.File, error) {
	var fd int
	if err := p.do("open", path, func() (err error) {
		fd, err = unix.Openat(p.fd, path, flags|unix.O_CLOEXEC, 0o644)
		return err
	}); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.full(path)), nil
}

func (p *place) mkdir(path string, mode uint32) error {
	return p.do("mkdir", path, func() error { return unix.Mkdirat(p.fd, path, mode) })
}

func (p *place) rename(from, to string) error {
	return p.do("rename "+p.full(from), to, func() error { return unix.Renameat(p.fd, from, p.fd, to) })
}

func (p *place) isFile(path string) (bool, error) {
	var info unix.Stat_t
	err := p.do("lstat", path, func() error { return unix.Fstatat(p.fd, path, &info, unix.AT_SYMLINK_NOFOLLOW) })
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		return false, nil
	}
	return err == nil && info.Mode&unix.S_IFMT != unix.S_IFDIR, err
}

package pages

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/presstime/presstime/internal/sending"
	"github.com/presstime/presstime/pkg/delivery"
)

const (
	stagePrefix = ".staging-"
	fileScheme  = "file://"
)

// folder is a store on a file system.
//
// Every change is a rename from or into the batch's own staging folder, whose name has the batch's
// deadline and lease. A later batch first removes those that are past theirs, or that it has taken over from.
// So a poller that was frozen can no longer change any page, and one that was killed leaves nothing behind for long.
type folder string

type stage struct {
	root, dir string
	files     atomic.Int64

	mu      sync.Mutex
	touched map[string]bool // folders to sync
}

func (f folder) open(ctx context.Context) (writer, error) {
	root := filepath.Clean(string(f))
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	lease := sending.LeaseOf(ctx)
	for _, entry := range entries {
		rest, staging := strings.CutPrefix(entry.Name(), stagePrefix)
		end, rest, _ := strings.Cut(rest, "-")
		owner, _, _ := strings.Cut(rest, "-")
		if millis, err := strconv.ParseInt(end, 10, 64); staging && err == nil && (millis < time.Now().UnixMilli() || slices.Contains(lease.Replaces, owner)) {
			if err := os.RemoveAll(filepath.Join(root, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	deadline, _ := ctx.Deadline()
	s := &stage{root: root, touched: map[string]bool{}}
	s.dir = filepath.Join(root, fmt.Sprintf("%s%d-%s-%s", stagePrefix, deadline.UnixMilli(), lease.Name, rand.Text()))
	return s, os.Mkdir(s.dir, 0o700)
}

// aside names a new file in the staging folder.
func (s *stage) aside() string { return filepath.Join(s.dir, strconv.FormatInt(s.files.Add(1), 10)) }

func (s *stage) put(_ context.Context, path string, page []byte) error {
	aside, target := s.aside(), filepath.Join(s.root, path)
	file, err := os.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(page)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := s.touch(filepath.Dir(target)); err != nil {
		return err
	}
	err = os.Rename(aside, target)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.EISDIR) {
		return delivery.Refuse(fmt.Errorf("%s is a folder", target))
	}
	return err
}

func (s *stage) remove(_ context.Context, path string) error {
	target := filepath.Join(s.root, path)
	if there, err := isFile(target); !there {
		return err
	}
	if err := os.Rename(target, s.aside()); err != nil {
		return err
	}
	return s.touch(filepath.Dir(target))
}

// touch makes a folder if need be, and notes it and those above it for close.
func (s *stage) touch(dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.touched[dir] {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for ; !s.touched[dir]; dir = filepath.Dir(dir) {
		if s.touched[dir] = true; dir == s.root {
			break
		}
	}
	return nil
}

func (s *stage) close() error {
	errs := []error{os.RemoveAll(s.dir)}
	for dir := range s.touched {
		errs = append(errs, syncDir(dir))
	}
	return errors.Join(errs...)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // some network file systems cannot
	}
	return errors.Join(err, dir.Close())
}

func (f folder) check(context.Context) ([]string, error) {
	var notes []string
	dir := filepath.Clean(string(f))
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		notes, dir = []string{string(f) + " does not exist yet, and will be created."}, filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return notes, nil
}

func (f folder) address() string { return fileScheme + strings.TrimSuffix(string(f), "/") }

func (folder) exists(_ context.Context, address string) (bool, error) { return fileExists(address) }

func fileExists(address string) (bool, error) {
	name, ok := strings.CutPrefix(address, fileScheme)
	if !ok {
		return false, errCannotTell
	}
	there, err := isFile(name)
	if errors.Is(err, fs.ErrPermission) {
		return false, errCannotTell
	}
	return there, err
}

func isFile(name string) (bool, error) {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return false, nil
	}
	return err == nil && !info.IsDir(), err
}

func (f folder) read(_ context.Context, path string) ([]byte, error) {
	name := filepath.Join(string(f), path)
	if there, err := isFile(name); !there {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	return os.ReadFile(name)
}

func (f folder) list(ctx context.Context, found func(string) error) error {
	return fs.WalkDir(os.DirFS(string(f)), "article", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || ctx.Err() != nil || entry.IsDir():
			return cmp.Or(err, ctx.Err())
		}
		return found(path)
	})
}

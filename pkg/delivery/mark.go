package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Folder is a row of presstime.folder: a folder of pages, and how to know it again.
//
// A path may lead to another folder at any moment, as when a mount drops. So the folder has an empty file whose name
// holds the mark and the number of batches written. Each batch renames it, which tells the folder from an older copy of itself.
type Folder struct {
	Dir     string `db:"dir"`  // as it is configured
	Path    string `db:"path"` // absolute
	Mark    string `db:"mark"` // empty stands for whatever is at the path
	Batches int64  `db:"batches"`
}

// WrongFolder is the error of a path that does not lead to the folder.
type WrongFolder struct{ Path, Why string }

func (w WrongFolder) Error() string {
	return fmt.Sprintf("%s is not the folder that this sink has been writing, as %s", w.Path, w.Why)
}

func (f Folder) markPrefix() string { return ".presstime-" + f.Mark + "-" }

func (f Folder) markFile(batches int64) string {
	return f.markPrefix() + strconv.FormatInt(batches, 10)
}

// Open returns the folder, if it is at its path. What is done through the result stays in it, wherever the path leads by then.
func (f Folder) Open() (*os.Root, error) {
	root, err := os.OpenRoot(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, WrongFolder{f.Path, "it is missing"}
	} else if err != nil || f.Mark == "" {
		return root, err
	}
	if _, err := f.batchesIn(root); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

// batchesIn reads the number in the folder, which is ahead while the database has yet to hear of a batch.
func (f Folder) batchesIn(root *os.Root) (int64, error) {
	if _, err := root.Lstat(f.markFile(f.Batches)); !errors.Is(err, fs.ErrNotExist) {
		return f.Batches, err
	}
	why := "it has no file " + f.markPrefix() + "*"
	for range 3 { // a listing can miss a file that is being renamed
		entries, err := fs.ReadDir(root.FS(), ".")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		highest := int64(-1)
		for _, entry := range entries {
			number, marked := strings.CutPrefix(entry.Name(), f.markPrefix())
			if batches, err := strconv.ParseInt(number, 10, 64); marked && err == nil {
				highest, why = max(highest, batches), "it is an older copy of that"
			}
		}
		if highest >= f.Batches {
			return highest, nil
		}
	}
	return 0, WrongFolder{f.Path, why}
}

// Check returns what Open would fail with.
func (f Folder) Check() error {
	root, err := f.Open()
	if err != nil {
		return err
	}
	return root.Close()
}

// writeMark marks whatever is at the path, which it creates if need be.
func (f Folder) writeMark() error {
	if err := os.MkdirAll(f.Path, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := root.WriteFile(f.markFile(0), nil, 0o644); err != nil {
		return fmt.Errorf("mark %s: %w", f.Path, err)
	}
	return SyncDir(root.Open("."))
}

// removeMark undoes writeMark.
func (f Folder) removeMark() error { return os.Remove(f.Path + "/" + f.markFile(0)) }

// countBatch raises the number in the folder, and returns it. A rename succeeds for only one of those who try it, so the number never falls.
func (f Folder) countBatch(ctx context.Context) (int64, error) {
	root, err := f.Open()
	if err != nil {
		return 0, err
	}
	defer func() { _ = root.Close() }()
	for {
		batches, err := f.batchesIn(root)
		if err != nil {
			return 0, err
		}
		if err = root.Rename(f.markFile(batches), f.markFile(batches+1)); err == nil {
			return batches + 1, SyncDir(root.Open("."))
		} else if !errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
			return 0, err
		}
	}
}

// SyncDir makes the entries of a folder durable, and closes it. It takes the results of opening that.
func SyncDir(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // some network file systems cannot
	}
	return errors.Join(err, dir.Close())
}

// Folders are those that a sink has written.
type Folders struct {
	Present Folder // it has no mark until it is adopted, and nothing at all if the sink has no folder
	Former  []Folder
}

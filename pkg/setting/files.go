package setting

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// Files are those that some settings come from, by path, each as it was just before it was first read.
// A nil Files reads, and notes nothing.
type Files map[string]Version

// Version tells one state of a file from another. It is zero for a file that cannot be read.
type Version struct {
	Digest   [sha256.Size]byte
	modified int64 // in Unix nanoseconds
}

// versionOf follows links, so it sees the kubelet swap a mounted folder. It leaves a pipe unread.
func versionOf(path string) Version {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Version{}
	}
	file, err := os.Open(path)
	if err != nil {
		return Version{}
	}
	defer func() { _ = file.Close() }()
	const enough = 16 * maxFileBytes // templates and CA files have no limit of their own
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, enough)); err != nil {
		return Version{}
	}
	return Version{[sha256.Size]byte(hash.Sum(nil)), info.ModTime().UnixNano()}
}

// Note adds a file that other code is about to read. A blank path is none.
func (f Files) Note(path string) {
	if _, noted := f[path]; !noted && f != nil && path != "" {
		f[path] = versionOf(path)
	}
}

// Read returns the text of a file, in UTF-8 and with \n at the end of each line.
func (f Files) Read(path string) (string, error) {
	f.Note(path)
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator)), maxFileBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", path, err)
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// ReadValue returns the text of a file that holds one value, without the white space around it.
func (f Files) ReadValue(path string) (string, error) {
	text, err := f.Read(path)
	switch text = strings.TrimSpace(text); {
	case err != nil:
		return "", err
	case text == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not text; save it as UTF-8", path)
	}
	return text, nil
}

// now returns the same files as they are at present.
func (f Files) now() Files {
	now := Files{}
	for path := range f {
		now.Note(path)
	}
	return now
}

// changed reports whether a file has other contents now.
func (f Files) changed() bool {
	return !maps.EqualFunc(f, f.now(), func(was, is Version) bool { return was.Digest == is.Digest })
}

// Written reports whether a file has been written since it was noted, even with the same contents.
func (f Files) Written() bool { return !maps.Equal(f, f.now()) }

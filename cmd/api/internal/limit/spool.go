package limit

import (
	"bytes"
	"compress/flate"
	"io"
)

const plainBytes = 4 << 20

// Buffer compresses what is written past its first 4 MiB. Escaping can make an answer ten times the size of its
// text, and compression takes that back. The zero value is ready for use.
type Buffer struct {
	plain, compressed bytes.Buffer
	compressor        *flate.Writer
}

func (b *Buffer) Write(p []byte) (int, error) {
	n, _ := b.plain.Write(p[:min(len(p), plainBytes-b.plain.Len())])
	if n == len(p) {
		return n, nil
	}
	if b.compressor == nil {
		b.compressor, _ = flate.NewWriter(&b.compressed, flate.BestSpeed) // only a wrong level fails
	}
	rest, err := b.compressor.Write(p[n:])
	return n + rest, err
}

// Reader ends the writing, and returns all that was written.
func (b *Buffer) Reader() io.Reader {
	if b.compressor == nil {
		return &b.plain
	}
	_ = b.compressor.Close() // it writes to memory
	return io.MultiReader(&b.plain, flate.NewReader(&b.compressed))
}

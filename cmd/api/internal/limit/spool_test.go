package limit

import (
	"bytes"
	"io"
	"slices"
	"testing"
)

func TestALongAnswerIsHeldSmallAndComesBackWhole(t *testing.T) {
	for _, size := range []int{0, 1, plainBytes, plainBytes + 1, 3 * plainBytes} {
		want := bytes.Repeat([]byte("&#34;"), size)[:size]
		var b Buffer
		for piece := range slices.Chunk(want, 1_000_003) {
			if n, err := b.Write(piece); n != len(piece) || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
			}
		}
		reader := b.Reader()
		if held := b.plain.Len() + b.compressed.Len(); held > plainBytes+size/10 {
			t.Errorf("%d bytes are held as %d", size, held)
		}
		if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d others: %v", size, len(got), err)
		}
	}
}

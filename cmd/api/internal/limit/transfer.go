package limit

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/presstime/presstime/pkg/article"
)

const (
	leastRate  = 128 << 10 // bytes a second
	pieceBytes = 32 << 10
)

// transfer copies from or to a client, under a share. A client may be as slow as it likes, until others
// wait for that share: then a second below leastRate ends the copy, by setDeadline.
func transfer(to io.Writer, from io.Reader, share article.Share, setDeadline func(time.Time) error) error {
	counted := &counter{to: to}
	done := make(chan struct{})
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer close(done)
	watcher.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				if counted.bytes.Swap(0) < leastRate && share.Wanted() {
					_ = setDeadline(time.Now()) // fails only if the connection is closed
				}
			}
		}
	})
	_, err := io.Copy(counted, from)
	return err
}

// counter writes in pieces, so that progress shows during a long write.
type counter struct {
	to    io.Writer
	bytes atomic.Int64
}

func (c *counter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = c.to.Write(p[written:min(written+pieceBytes, len(p))])
		written += n
		c.bytes.Add(int64(n))
	}
	return written, err
}

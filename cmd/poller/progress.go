package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/poll"
)

const clearLine = "\r\x1b[K"

// progress counts the work of `poller once`, on one line that is rewritten if live.
type progress struct {
	out   io.Writer
	live  bool
	start time.Time

	mu    sync.Mutex
	kinds []kindProgress
}

type kindProgress struct {
	kind         string
	done, failed int
	outage       error
}

func newProgress(out io.Writer, live bool) *progress {
	return &progress{out: out, live: live, start: time.Now()}
}

func (p *progress) observe(kind string, result poll.Result, _ time.Duration, _ error) {
	if result.Done+result.Failed == 0 && result.Outage == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.kinds, func(k kindProgress) bool { return k.kind == kind })
	if i < 0 {
		i, p.kinds = len(p.kinds), append(p.kinds, kindProgress{kind: kind})
	}
	k := &p.kinds[i]
	k.done, k.failed, k.outage = k.done+result.Done, k.failed+result.Failed, result.Outage
	if p.live {
		_, _ = fmt.Fprintf(p.out, "%s%s: %d done, %d failed (%s)", clearLine, kind, k.done, k.failed, time.Since(p.start).Round(time.Second))
	}
}

func (p *progress) summary(complete bool) {
	var text strings.Builder
	if p.live {
		text.WriteString(clearLine)
	}
	for _, k := range p.kinds {
		fmt.Fprintf(&text, "%s: %d done, %d failed", k.kind, k.done, k.failed)
		if k.outage != nil {
			fmt.Fprintf(&text, "; the rest waits for its destination: %s", oneLine(k.outage.Error()))
		}
		text.WriteString("\n")
	}
	if slices.ContainsFunc(p.kinds, func(k kindProgress) bool { return k.failed > 0 }) {
		text.WriteString("For the causes: SELECT * FROM presstime.jobs WHERE last_error IS NOT NULL;\n")
	}
	if complete && len(p.kinds) == 0 {
		text.WriteString("Nothing was due.\n")
	} else if complete {
		fmt.Fprintf(&text, "Finished in %s.\n", time.Since(p.start).Round(time.Millisecond))
	}
	_, _ = io.WriteString(p.out, text.String())
}

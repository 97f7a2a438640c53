package message

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/presstime/presstime/pkg/delivery"
)

const (
	// mostTold is how many events a message tells one by one.
	mostTold = 5
	// mostLines bounds a summary.
	mostLines = 10
)

var english = message.NewPrinter(language.English)

// Lines words a batch: a few events one by one, and more by their sort.
func (w Writer) Lines(items []delivery.Item) []Line {
	if len(items) > mostTold {
		return summarize(items, w.summary)
	}
	var lines []Line
	for _, item := range inOrder(items) {
		lines = append(lines, w.Line(item))
	}
	return lines
}

// Counts words a batch with no users' text and no link, for a chat that has refused its Lines.
func Counts(items []delivery.Item) []Line {
	lines := summarize(items, func(sort []happening) Line { return Line{Text: english.Sprintf("%s: %d.", sort[0].several, len(sort))} })
	return slices.Insert(lines, 0, Line{Text: "This chat refused the text of a message, so here are only its counts. The console has the rest."})
}

func inOrder(items []delivery.Item) []delivery.Item {
	return slices.SortedStableFunc(slices.Values(items), func(a, b delivery.Item) int { return cmp.Compare(a.EventID, b.EventID) })
}

// summarize has a line for each sort of event, with failures first. Lines keep no order
// among themselves, so of an article's changes only the last is told.
func summarize(items []delivery.Item, word func([]happening) Line) []Line {
	items = inOrder(items)
	last := map[int64]int{} // by article
	for i, item := range items {
		if item.ArticleID != nil {
			last[*item.ArticleID] = i
		}
	}
	var sorts [][]happening
	sortOf := map[string]int{}
	overtaken := 0
	for i, item := range items {
		if item.ArticleID != nil && last[*item.ArticleID] != i {
			overtaken++
			continue
		}
		h := read(item)
		if _, known := sortOf[h.several]; !known {
			sortOf[h.several], sorts = len(sorts), append(sorts, nil)
		}
		sorts[sortOf[h.several]] = append(sorts[sortOf[h.several]], h)
	}
	slices.SortStableFunc(sorts, func(a, b []happening) int { return cmp.Compare(b[0].urgency(), a[0].urgency()) })

	var lines []Line
	for i, sort := range sorts {
		if i == mostLines-1 && len(sorts) > mostLines {
			lines = append(lines, Line{Text: english.Sprintf("%d more events, of %d other sorts, came too.", len(slices.Concat(sorts[i:]...)), len(sorts)-i)})
			break
		}
		lines = append(lines, word(sort))
	}
	if overtaken > 0 {
		lines = append(lines, Line{Text: english.Sprintf("Earlier changes of the same articles, left out: %d.", overtaken)})
	}
	return lines
}

// urgency is 1 for what someone has to act on, and else 0.
func (h happening) urgency() int {
	if h.cause != "" || h.waits {
		return 1
	}
	return 0
}

// summary words events of one sort, with the first as an example.
func (w Writer) summary(sort []happening) Line {
	first := sort[0]
	if len(sort) == 1 {
		return w.line(first)
	}
	text := english.Sprintf("%d %s", len(sort), first.several)
	if first.subject != "" {
		text += ", such as " + first.subject
	}
	if first.waits {
		return Line{text + "." + since(first.at), w.link("/problems")}
	} else if first.cause == "" {
		return Line{text + "." + since(first.at), w.link("/")}
	}
	causes := map[string]bool{}
	for _, h := range sort {
		causes[h.cause] = true
	}
	if text += ": " + first.cause + "."; len(causes) > 1 {
		text += english.Sprintf(" There are %d different causes.", len(causes))
	}
	return Line{fmt.Sprintf("%s They were parked, to be mended or retried.%s", text, since(first.at)), w.link("/problems")}
}

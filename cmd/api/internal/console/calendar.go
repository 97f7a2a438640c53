package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/cmd/api/internal/ops"
	"github.com/presstime/presstime/internal/zone"
	"github.com/presstime/presstime/pkg/schedule"
)

const (
	eventsADay   = 40
	ruleRowsADay = 10
	// slotsADay is the most slots of one schedule that get a line each; more share one line.
	slotsADay  = 3
	mostDoomed = 20
)

type calendarPage struct {
	Days           []day
	Doomed         []ops.Event
	MoreDoomed     bool
	Missed         missedList
	Schedules      []ops.Schedule
	Horizons       []ops.Horizon
	Earlier, Later string // the first days of the weeks around this one
}

type day struct {
	Date  time.Time
	Today bool
	Lines []line
	More  string // the address of the whole day's list, if it was cut short
}

// line is an article's event; with a Schedule, a slot; or with a Rule, a row's deadline.
type line struct {
	ops.Event

	Schedule *ops.Schedule
	Repeats  bool
	Rule     *ops.RuleRow
}

func ruleLine(row ops.RuleRow) line { return line{Event: ops.Event{At: row.At}, Rule: &row} }

func sortLines(lines []line) {
	slices.SortStableFunc(lines, func(a, b line) int { return a.At.Compare(b.At) })
}

func (c *console) calendar(v *visit) error {
	if name := strings.TrimSpace(v.Typed("zone")); name != "" {
		if chosen, err := zone.Load(name); err == nil {
			v.Zone = chosen
		} else {
			v.status, v.Error = http.StatusUnprocessableEntity, sentence(err.Error())
		}
	}
	today, _ := time.Parse(time.DateOnly, v.Now.In(v.Zone).Format(time.DateOnly))
	first, err := time.Parse(time.DateOnly, v.Typed("from"))
	if err != nil || first.Before(today) || first.Year() > 9990 {
		first = today
	}
	page := calendarPage{Later: first.AddDate(0, 0, 7).Format(time.DateOnly)}
	if first.After(today) {
		page.Earlier = first.AddDate(0, 0, -7).Format(time.DateOnly)
	}
	var bounds []time.Time
	for i := range 8 {
		bounds = append(bounds, zone.StartOfDay(first.AddDate(0, 0, i), v.Zone))
	}
	if first.Equal(today) {
		bounds[0] = v.Now
	}

	ctx := v.r.Context()
	events, err := c.board.Agenda(ctx, ops.Selection{Most: eventsADay + 1, Unapproved: true}, bounds...)
	if err != nil {
		return err
	}
	// Apart from the days' lists, so that a full day cannot hide a warning.
	if page.Doomed, err = c.board.Agenda(ctx, ops.Selection{Most: mostDoomed + 1, Unapproved: true, OnlyDoomed: true}, bounds[0], bounds[7]); err != nil {
		return err
	}
	if page.MoreDoomed = len(page.Doomed) > mostDoomed; page.MoreDoomed {
		page.Doomed = page.Doomed[:mostDoomed]
	}
	if page.Missed, err = c.missed(v); err != nil {
		return err
	}
	if page.Schedules, err = c.board.Schedules(ctx); err != nil {
		return err
	}
	ruleRows, err := c.board.RuleRows(ctx, ruleRowsADay, bounds...)
	if err != nil {
		return err
	}
	if page.Horizons, err = c.board.Horizons(ctx, bounds[7]); err != nil {
		return err
	}
	for i := range 7 {
		d := day{Date: first.AddDate(0, 0, i), Today: i == 0 && first.Equal(today)}
		if err := d.fill(bounds[i], bounds[i+1], events, ruleRows, page.Schedules); err != nil {
			return err
		}
		page.Days = append(page.Days, d)
	}
	show(v, "calendar", "Calendar", page)
	return nil
}

func (d *day) fill(from, until time.Time, events []ops.Event, ruleRows []ops.RuleRow, schedules []ops.Schedule) error {
	for _, event := range events {
		if !event.At.Before(from) && event.At.Before(until) {
			d.Lines = append(d.Lines, line{Event: event})
		}
	}
	if len(d.Lines) > eventsADay {
		d.Lines = d.Lines[:eventsADay]
		d.More = address("/news", url.Values{}, "from", from.Format(time.RFC3339), "until", until.Format(time.RFC3339))
	}
	for _, row := range ruleRows {
		if !row.At.Before(from) && row.At.Before(until) {
			d.Lines = append(d.Lines, ruleLine(row))
		}
	}
	for _, s := range schedules {
		slots, err := schedule.Slots(s.Spec, s.Timezone, s.NextSlot, from, until, slotsADay+1)
		if err != nil {
			return err
		}
		repeats := len(slots) > slotsADay
		if repeats {
			slots = slots[:1]
		}
		for _, slot := range slots {
			d.Lines = append(d.Lines, line{Event: ops.Event{At: slot}, Schedule: &s, Repeats: repeats})
		}
	}
	sortLines(d.Lines)
	return nil
}

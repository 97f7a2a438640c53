package worker

import (
	"strings"
	"testing"
)

func TestConnectionsAreDividedWithinTheLimit(t *testing.T) {
	everything := demand{workers: 2, articles: true, deadlines: true, schedules: true}
	if got, _ := everything.divide(); got != (shares{heartbeat: 1, publish: 4, takedown: 2, deadlines: 4, schedules: 4, hints: 1, shared: 3, watchdogs: 1}) {
		t.Errorf("the default is %+v", got)
	}
	for workers, want := range map[int]int{1: 20, 6: 20, 64: 78} {
		d := everything
		d.workers = workers
		if got, err := d.divide(); err != nil || got.total() != want || got.publish != workers+2 {
			t.Errorf("%d workers get %+v, %v; want %d in all", workers, got, err, want)
		}
	}
	for limit := 1; limit < 40; limit++ {
		d := everything
		d.limit = &limit
		got, err := d.divide()
		if limit < 7 {
			if err == nil || !strings.Contains(err.Error(), "needs at least 7") {
				t.Errorf("a limit of %d gives %v", limit, err)
			}
		} else if err != nil || got.total() != limit || min(got.heartbeat, got.publish, got.takedown, got.deadlines, got.schedules, got.shared) < 1 {
			t.Errorf("a limit of %d gives %+v, %v", limit, got, err)
		}
	}
	if got, _ := (demand{limit: new(5), workers: 2, schedules: true}).divide(); got != (shares{heartbeat: 1, schedules: 1, hints: 1, shared: 1, watchdogs: 1}) {
		t.Errorf("schedules alone get %+v", got)
	}
}

package engine

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lib/pq"
)

var epoch = time.Unix(1e9, 0)

func ms(n int) time.Time { return epoch.Add(time.Duration(n) * time.Millisecond) }

func twoConnections(Family) int { return 2 }

// job is an article in a simulated queue. The leader never does one that is missed.
type job struct {
	madeAt, dueAt, doneAt time.Time
	missed                bool
}

// simulate has a standby look as it would for a minute, beside a leader that polls every 250 ms until it dies, or does each job at its doneAt.
// It returns the lateness of each job that the standby did, and how often it looked.
func simulate(jobs []job, leaderDies time.Time) (covered []time.Duration, looks int) {
	for i, j := range jobs {
		seen := j.madeAt.Add(230 * time.Millisecond)
		if done := slices.MaxFunc([]time.Time{seen, j.dueAt}, time.Time.Compare).Add(4 * time.Millisecond); done.Before(leaderDies) && !j.missed && j.doneAt.IsZero() {
			jobs[i].doneAt = done
		}
	}
	standby := judge{polls: map[Kind]time.Duration{"publish": 250 * time.Millisecond}}
	for now, last := epoch, epoch; now.Before(ms(60_000)); looks++ {
		q := queueLook{Now: now, Kind: "publish"}
		var waiting []*job
		for i := range jobs {
			switch j := &jobs[i]; {
			case j.madeAt.After(now):
			case !j.doneAt.IsZero() && !j.doneAt.After(now):
				if q.DoneAt == nil || j.doneAt.After(*q.DoneAt) {
					q.DoneAt = new(j.doneAt)
				}
				if j.doneAt.After(last) {
					q.DoneSince = new(sooner(j.dueAt, *cmp.Or(q.DoneSince, &j.dueAt)))
				}
			case j.dueAt.After(now):
				q.Next = new(sooner(j.dueAt, *cmp.Or(q.Next, &j.dueAt)))
			default:
				q.Waiting = append(q.Waiting, int64(i))
				if q.Due, waiting = true, append(waiting, j); j.dueAt.After(last) {
					q.FellDue = new(sooner(j.dueAt, *cmp.Or(q.FellDue, &j.dueAt)))
				}
			}
		}
		slices.SortStableFunc(q.Waiting, func(a, b int64) int { return jobs[a].dueAt.Compare(jobs[b].dueAt) })
		q.Waiting, q.Partial = q.Waiting[max(len(q.Waiting)-200, 0):], len(q.Waiting) >= 200
		v := standby.decide([]queueLook{q}, twoConnections)
		for _, j := range waiting {
			if len(v.missed) > 0 {
				j.doneAt = now.Add(time.Millisecond)
				covered = append(covered, now.Sub(slices.MaxFunc([]time.Time{j.madeAt, j.dueAt}, time.Time.Compare)))
			}
		}
		last, now = now, sooner(v.lookAt, now.Add(lookEvery)).Add(time.Millisecond)
	}
	return covered, looks
}

func TestAStandbyLeavesALeaderItsJobsAndIsSoonThereWithoutOne(t *testing.T) {
	for name, c := range map[string]struct {
		ahead  time.Duration // from when a job is made until its time
		latest time.Duration
	}{
		"scheduled":           {2 * time.Second, 160 * time.Millisecond},
		"for right now":       {0, 810 * time.Millisecond},
		"just after its time": {-280 * time.Millisecond, 810 * time.Millisecond},
		"approved late":       {-time.Hour, 810 * time.Millisecond},
	} {
		for seed, n := range []int{5, 30, 300, 3000} {
			jobs := func() (jobs []job) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for range n {
					made := ms(1000 + random.IntN(55_000))
					jobs = append(jobs, job{madeAt: made, dueAt: made.Add(c.ahead)})
				}
				return jobs
			}
			if covered, looks := simulate(jobs(), ms(1e6)); len(covered) > 0 || looks > 8*60 {
				t.Errorf("%s, %d jobs: it took %d from a sound leader, and looked %d times", name, n, len(covered), looks)
			}
			all := jobs()
			covered, _ := simulate(all, ms(10_000))
			if len(covered) == 0 || slices.Max(covered) > c.latest || slices.ContainsFunc(all, func(j job) bool { return j.doneAt.IsZero() }) {
				t.Errorf("%s, %d jobs: it covered %d, up to %v late", name, n, len(covered), slices.Max(append(covered, 0)))
			}
		}
	}
}

func TestANewJobDoesNotDelayTheCoverOfAScheduledOne(t *testing.T) {
	for before := 10; before < 500; before += 10 {
		jobs := []job{{madeAt: epoch, dueAt: ms(5400)}, {madeAt: ms(5400 - before), dueAt: ms(5400 - before)}}
		simulate(jobs, epoch)
		if late := jobs[0].doneAt.Sub(jobs[0].dueAt); late < 0 || late > 160*time.Millisecond {
			t.Errorf("beside a job made %d ms before its time, it was %v late", before, late)
		}
	}
}

// stream is a job every so many milliseconds, each made so long before its time.
func stream(every int, ahead time.Duration) (jobs []job) {
	for at := 0; at < 20_000; at += every {
		jobs = append(jobs, job{madeAt: ms(at).Add(-ahead), dueAt: ms(at)})
	}
	return jobs
}

// The leader's sweep is stuck, and its punctual task goes on.
func TestAJobThatStaysWaitingWhileOthersAreDoneIsCovered(t *testing.T) {
	for late, latest := range map[int]time.Duration{1: 810 * time.Millisecond, 500: 1110 * time.Millisecond} {
		for _, ahead := range []time.Duration{2 * time.Second, 0} {
			for _, every := range []int{20, 110, 290, 700} {
				for made := 5000; made < 5500; made += 70 {
					jobs := slices.Repeat([]job{{madeAt: ms(made), dueAt: ms(-1e6), missed: true}}, late)
					jobs = append(jobs, stream(every, ahead)...)
					simulate(jobs, ms(1e6))
					if waited := jobs[0].doneAt.Sub(ms(made)); waited < 0 || waited > latest {
						t.Errorf("%d late approvals waited %v, beside a job every %d ms that is made %v ahead", late, waited, every, ahead)
					}
				}
			}
		}
	}
}

func TestAStandbyStaysOutOfABacklogThatIsBeingDrained(t *testing.T) {
	for _, size := range []int{100, 2000} {
		for _, every := range []int{20, 290} {
			for _, pace := range []int{10, 140} {
				jobs := stream(every, 0)
				for i := range size {
					jobs = append(jobs, job{madeAt: ms(5000), dueAt: ms(-1e6), doneAt: ms(5230 + i/10*pace)})
				}
				if covered, _ := simulate(jobs, ms(1e6)); len(covered) > 0 {
					t.Errorf("it took %d of %d, with a batch every %d ms and a new job every %d", len(covered), size, pace, every)
				}
			}
		}
	}
}

func TestBatchesOfOtherJobsHardlyDelayACover(t *testing.T) {
	for name, c := range map[string]struct {
		afterwards pq.Int64Array
		covers     bool
	}{"they pass it over": {pq.Int64Array{1, 2}, true}, "the next one takes it": {pq.Int64Array{2}, false}} {
		var standby judge
		look := func(at int, busy bool, waiting pq.Int64Array) bool {
			q := queueLook{Now: ms(at), Kind: "publish", Due: true, Busy: busy, DoneAt: new(ms(at - 1)), Waiting: waiting}
			return len(standby.decide([]queueLook{q}, twoConnections).missed) > 0
		}
		for _, at := range []int{0, 300, 350, 650} {
			if look(at, at == 300 || at == 350, pq.Int64Array{1, 2}) {
				t.Errorf("%s: it covers at %d ms", name, at)
			}
		}
		if covers := look(700, false, c.afterwards); covers != c.covers {
			t.Errorf("%s: covers is %v", name, covers)
		}
	}
}

func TestAStandbyStaysOutWhileOthersAreAtWork(t *testing.T) {
	for name, c := range map[string]struct {
		queues func(now time.Time) []queueLook
		covers bool
	}{
		"nobody at work": {func(time.Time) []queueLook { return []queueLook{{Kind: "publish", Due: true, DoneAt: &epoch}} }, true},
		"a long batch":   {func(time.Time) []queueLook { return []queueLook{{Kind: "publish", Due: true, Busy: true}} }, false},
		"between two batches": {func(now time.Time) []queueLook {
			return []queueLook{{Kind: "publish", Due: true, DoneAt: new(now.Add(-time.Millisecond))}}
		}, false},
		"another schedule's run": {func(time.Time) []queueLook {
			return []queueLook{{Kind: "schedule:a", Due: true}, {Kind: "schedule:b", Busy: true}, {Kind: "deadline:c", Busy: true}}
		}, true},
		"between two runs on all connections": {func(now time.Time) []queueLook {
			return []queueLook{{Kind: "schedule:a", Due: true}, {Kind: "schedule:b", Busy: true}, {Kind: "schedule:c", Busy: !now.Equal(ms(2000))}}
		}, false},
		"runs on all connections": {func(time.Time) []queueLook {
			return []queueLook{{Kind: "schedule:a", Due: true}, {Kind: "schedule:b", Busy: true}, {Kind: "schedule:c", Busy: true}}
		}, false},
	} {
		var standby judge
		var covers bool
		for now := epoch; now.Before(ms(5000)); now = now.Add(100 * time.Millisecond) {
			queues := c.queues(now)
			for i := range queues {
				queues[i].Now = now
			}
			covers = len(standby.decide(queues, twoConnections).missed) > 0 || covers
		}
		if covers != c.covers {
			t.Errorf("%s: covers is %v", name, covers)
		}
	}
}

func TestAProbeThatDoesNoJobHardlyDelaysACover(t *testing.T) {
	var standby judge
	v := standby.decide([]queueLook{{Now: ms(0), Kind: "publish", Next: new(ms(100))}}, twoConnections)
	v = standby.decide([]queueLook{{Now: v.lookAt, Kind: "publish", Due: true, FellDue: new(ms(100)), Busy: true}}, twoConnections)
	now := v.lookAt
	if v = standby.decide([]queueLook{{Now: now, Kind: "publish", Due: true}}, twoConnections); len(v.missed) == 0 || now.After(ms(300)) {
		t.Errorf("%v after the job's time it covers %q", now.Sub(ms(100)), v.missed)
	}
}

func TestTheLeaderIsToldOnceOfJobsThatNobodySawComing(t *testing.T) {
	var standby judge
	for i, want := range [][]Kind{{"publish"}, nil} {
		v := standby.decide([]queueLook{
			{Now: ms(100 * i), Kind: "publish", Due: true},
			{Now: ms(100 * i), Kind: "takedown", Due: true, Busy: true},
			{Now: ms(100 * i), Kind: "schedule:a", Due: true, FellDue: &epoch},
		}, twoConnections)
		if !slices.Equal(v.unseen, want) {
			t.Errorf("look %d: hints for %q, want %q", i+1, v.unseen, want)
		}
	}
}

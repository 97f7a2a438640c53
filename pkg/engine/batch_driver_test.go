package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

const testTimeout = 16 * time.Second

// model is a queue in memory whose rows take time, on the clock of synctest. A row's key is its index.
type model struct {
	overhead time.Duration
	cost     []time.Duration
	bad      map[int]bool

	mu       sync.Mutex
	doneAt   map[int]time.Time
	failures map[int]Failure
}

func newModel(rows int, each time.Duration) *model {
	return &model{cost: slices.Repeat([]time.Duration{each}, rows), bad: map[int]bool{}, doneAt: map[int]time.Time{}, failures: map[int]Failure{}}
}

func (m *model) selected(s Selection) (rows []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range m.cost {
		_, done := m.doneAt[i]
		_, failed := m.failures[i]
		if !done && len(rows) < s.Limit && (s.Keys == nil && !failed || slices.Contains(s.Keys, strconv.Itoa(i))) {
			rows = append(rows, i)
		}
	}
	return rows
}

func (m *model) Try(_ context.Context, _ *pg.DB, s Selection) (Outcome, error) {
	rows, took := m.selected(s), m.overhead
	for _, i := range rows {
		if took += m.cost[i]; m.bad[i] {
			return Outcome{}, &pq.Error{Code: "23514"}
		}
	}
	if time.Sleep(min(took, s.Timeout)); took > s.Timeout {
		return Outcome{}, &pq.Error{Code: "57014"}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, i := range rows {
		m.doneAt[i] = time.Now()
	}
	return Committed(len(rows), 0, make([]float64, len(rows)), Cursor{}), nil
}

func (m *model) List(_ context.Context, _ *pg.DB, s Selection) (rows []Row, _ Cursor, _ error) {
	for _, i := range m.selected(s) {
		rows = append(rows, Row{Key: strconv.Itoa(i)})
	}
	return rows, Cursor{}, nil
}

func (m *model) Record(_ context.Context, row Row, failure Failure) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i, err := strconv.Atoi(row.Key)
	m.failures[i] = failure
	return true, err
}

// unusedPool never connects, as the model needs no database.
func unusedPool(t *testing.T) *pg.DB {
	t.Helper()
	db, err := pg.Open("postgres://127.0.0.1/unused")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// drain makes first attempts until none is left, and returns how long that took.
func (m *model) drain(t *testing.T) time.Duration {
	t.Helper()
	start, driver := time.Now(), NewDriver(unusedPool(t), m, 500, testTimeout)
	for range 10000 {
		if len(m.selected(Selection{Limit: 1})) == 0 {
			return time.Since(start)
		}
		if _, err := driver.Drain(t.Context(), Run, Cursor{}, 1, time.Second); err != nil {
			t.Fatal(err)
		}
	}
	t.Fatal("the queue never empties")
	return 0
}

func TestUnderSinglyADrainIsOneBatch(t *testing.T) {
	m := newModel(5000, 0)
	driver := NewDriver(unusedPool(t), m, 500, testTimeout)
	for range 2 { // the second knows of the backlog
		size := driver.Size()
		if outcome, err := driver.Drain(t.Context(), Cover, Cursor{}, 2, time.Hour); err != nil || outcome.Done != size || !outcome.More {
			t.Errorf("got %+v, %v; want %d done, and more to do", outcome, err, size)
		}
	}
}

func TestEveryRowIsDoneOrBlamedForItsOwnFault(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			m := newModel(1+random.IntN(600), time.Duration(random.IntN(100))*time.Millisecond)
			for range random.IntN(5) {
				m.bad[random.IntN(len(m.cost))] = true
				m.cost[random.IntN(len(m.cost))] = time.Minute
			}
			m.drain(t)
			for i, cost := range m.cost {
				_, done := m.doneAt[i]
				failure, failed := m.failures[i]
				if done == failed || failed != (m.bad[i] || cost == time.Minute) || failed && failure.Charged() != m.bad[i] {
					t.Errorf("seed %d: row %d (bad %t, cost %s) is done %t, with the failure %+v", seed, i, m.bad[i], cost, done, failure)
				}
			}
		})
	}
}

func TestOneSlowRowCostsTheOthersLessThanTwoTimeouts(t *testing.T) {
	for _, slow := range []int{0, 1, 250, 499} {
		synctest.Test(t, func(t *testing.T) {
			m := newModel(500, time.Millisecond)
			m.cost[slow] = time.Hour
			if took := m.drain(t); took >= 2*testTimeout || len(m.doneAt) != 499 {
				t.Errorf("beside row %d, %d were done in %s", slow, len(m.doneAt), took)
			}
		})
	}
}

func TestRowsAreNotBlamedOneByOneForWhatEveryBatchCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(500, time.Millisecond)
		m.overhead, m.cost[400] = 5*time.Second, time.Hour
		if took := m.drain(t); len(m.failures) > 10 || took > 10*time.Minute {
			t.Errorf("%d rows were deferred, in %s", len(m.failures), took)
		}
	})
}

func TestASlowRetryDelaysNoRowThatFallsDueMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(2, time.Millisecond)
		m.cost[0], m.failures[0] = time.Hour, Failure{Wait: time.Second}
		dueAt, fresh := time.Now().Add(3*time.Second), NewDriver(unusedPool(t), m, 10, testTimeout)
		result, err := Steps{
			Probe: func(context.Context) (Found, error) {
				return Found{Due: !time.Now().Before(dueAt), Retries: []string{"0"}}, nil
			},
			Work: func(ctx context.Context, _ Pass) (Outcome, error) {
				return fresh.Drain(ctx, Run, Cursor{}, 1, time.Second)
			},
			Retry: NewDriver(unusedPool(t), m, 10, testTimeout).Do,
			Idle:  func() time.Duration { return time.Second },
		}.Pass(t.Context(), Pass{})
		if late := m.doneAt[1].Sub(dueAt); err != nil || result.Done != 1 || late != time.Millisecond {
			t.Errorf("got %+v and %v, with the row %s late", result, err, late)
		}
		if wait := m.failures[0].Wait; wait != slowRowRest*testTimeout {
			t.Errorf("the slow row waits %s", wait)
		}
	})
}

package election

import (
	"reflect"
	"sync"
)

// signal wakes a goroutine. Raising it never blocks, and is not lost.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// latest hands a value from the goroutine that learns it to the one that acts on it.
type latest[T any] struct {
	changed signal
	mu      sync.Mutex
	value   T
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
	l.changed.raise()
}

// change signals only if edit makes a difference.
func (l *latest[T]) change(edit func(*T)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was := l.value
	if edit(&l.value); !reflect.DeepEqual(was, l.value) {
		l.changed.raise()
	}
}

func (l *latest[T]) get() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

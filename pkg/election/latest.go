package election

import (
	"reflect"
	"sync"

	"github.com/presstime/presstime/pkg/engine"
)

// latest hands a value from the goroutine that learns it to the one that acts on it.
type latest[T any] struct {
	changed engine.Signal
	mu      sync.Mutex
	value   T
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
	l.changed.Raise()
}

// change signals only if edit makes a difference.
func (l *latest[T]) change(edit func(*T)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was := l.value
	if edit(&l.value); !reflect.DeepEqual(was, l.value) {
		l.changed.Raise()
	}
}

func (l *latest[T]) get() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

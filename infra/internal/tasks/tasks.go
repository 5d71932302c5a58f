// Package tasks runs the tasks that fall to one member of a group. A task that
// stays with the member through a change of membership is not interrupted.
package tasks

import (
	"context"
	"slices"
	"sync"
)

// Set is the running tasks of one member. It is safe for concurrent use.
type Set struct {
	ctx  context.Context
	run  func(ctx context.Context, task int)
	mu   sync.Mutex
	last map[int]*execution
	all  sync.WaitGroup
}

// execution is one call of run.
type execution struct {
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}
}

// NewSet returns a Set whose tasks all end with ctx.
func NewSet(ctx context.Context, run func(ctx context.Context, task int)) *Set {
	return &Set{ctx: ctx, run: run, last: map[int]*execution{}}
}

// Assign cancels the tasks that are not listed and starts those that are not
// running. It does not wait, but a task starts only after its last run ended.
func (s *Set) Assign(owned []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for task, l := range s.last {
		if !slices.Contains(owned, task) {
			l.stop()
		}
	}
	for _, task := range owned {
		if previous := s.last[task]; previous == nil || previous.ctx.Err() != nil {
			s.start(task, previous)
		}
	}
}

func (s *Set) start(task int, previous *execution) {
	l := &execution{done: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(s.ctx)
	s.last[task] = l
	s.all.Go(func() {
		defer close(l.done)
		defer l.stop()
		if previous != nil {
			<-previous.done
		}
		if l.ctx.Err() == nil {
			s.run(l.ctx, task)
		}
	})
}

// Stop cancels every task and waits for it.
func (s *Set) Stop() {
	s.Assign(nil)
	s.all.Wait()
}

// Owned lists the tasks of the last Assign, in order.
func (s *Set) Owned() (owned []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for task, l := range s.last {
		if l.ctx.Err() == nil {
			owned = append(owned, task)
		}
	}
	slices.Sort(owned)
	return owned
}

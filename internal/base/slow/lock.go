// Package slow has the lock to hold across a call to a store.
package slow

import "sync"

// Lock is like a sync.RWMutex, but testing/synctest's clock moves on while a goroutine waits for it.
// With a sync.Mutex, a test that delays the holder's call would wait for ever.
type Lock struct {
	mu      sync.Mutex
	changed sync.Cond
	readers int
	writer  bool // one holds it, or waits for the readers to leave
}

func (l *Lock) await(done func() bool) {
	if l.changed.L == nil {
		l.changed.L = &l.mu
	}
	for !done() {
		l.changed.Wait()
	}
}

// Lock takes it alone.
func (l *Lock) Lock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.await(func() bool { return !l.writer })
	l.writer = true
	l.await(func() bool { return l.readers == 0 })
}

// Unlock undoes Lock.
func (l *Lock) Unlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writer = false
	l.changed.Broadcast()
}

// RLock takes it together with other callers of RLock.
func (l *Lock) RLock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.await(func() bool { return !l.writer })
	l.readers++
}

// RUnlock undoes RLock.
func (l *Lock) RUnlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers--
	l.changed.Broadcast()
}

// Package journal commits events together with a note that they were taken in, so
// that whatever sends them again can be recognised.
//
// A journal is a small map, kept in one partition of a compacted topic and written
// through a store.Writer. Whoever opens the Writer fences all others and reads the
// partition to its end, so a commit succeeds only if it was decided on the whole
// truth. Callers that arrive during a commit share the next one.
package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	// commitTimeout is how long a group of changes may take to commit.
	commitTimeout = 20 * time.Second
	// attempts is how many failures other than fencing a group survives.
	attempts = 3
)

// Journal is safe for concurrent use.
type Journal struct {
	log       store.Log
	partition store.Partition
	now       func() time.Time
	contested atomic.Bool

	mu    sync.Mutex
	queue []*change

	turn   chan struct{} // its holder owns the fields below
	writer store.Writer
	state
}

type change struct {
	decide func(*Txn) error
	err    error
	done   chan struct{}
}

// New touches no store.
func New(log store.Log, p store.Partition, now func() time.Time) *Journal {
	return &Journal{log: log, partition: p, now: now, turn: make(chan struct{}, 1), state: state{entries: map[string]entry{}}}
}

// Contested reports whether another process has taken the journal since the last call.
func (j *Journal) Contested() bool { return j.contested.Swap(false) }

// Update commits all that decide adds to its Txn, or nothing if it fails. decide
// may be called several times, and the last call counts.
func (j *Journal) Update(ctx context.Context, decide func(*Txn) error) error {
	c := &change{decide: decide, done: make(chan struct{})}
	j.mu.Lock()
	j.queue = append(j.queue, c)
	j.mu.Unlock()
	select {
	case <-c.done:
	case j.turn <- struct{}{}:
		j.lead(ctx, c)
	case <-ctx.Done():
		if j.withdraw(c) {
			return ctx.Err()
		}
		<-c.done
	}
	return c.err
}

func (j *Journal) withdraw(c *change) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	waiting := len(j.queue)
	j.queue = slices.DeleteFunc(j.queue, func(other *change) bool { return other == c })
	return len(j.queue) < waiting
}

// lead commits all that is queued, unless the last leader has seen to own.
func (j *Journal) lead(ctx context.Context, own *change) {
	defer func() { <-j.turn }()
	select {
	case <-own.done:
		return
	default:
	}
	j.mu.Lock()
	group := j.queue
	j.queue = nil
	j.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	err := j.commit(ctx, group)
	if err != nil && diag.KindOf(err) != diag.Corrupt && diag.KindOf(err) != diag.TooLarge {
		err = diag.New(diag.Unavailable, "cannot write to the log: %w", err).
			WithHint("all of it or none was written; a file, or a request with an Idempotency-Key, is safe to send again")
	}
	for _, c := range group {
		if err != nil {
			c.err = err
		}
		close(c.done)
	}
}

// commit finds out, after each failure, whether the commit went through after all.
func (j *Journal) commit(ctx context.Context, group []*change) error {
	j.sought, j.found = 0, false
	for failures, pause := 0, 10*time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := j.open(ctx)
		if err == nil {
			if j.found {
				return nil
			}
			j.sought = rand.Uint64() | 1
			if err = j.attempt(ctx, group, j.sought); err == nil {
				return nil
			}
		}
		err = errors.Join(err, j.closeWriter())
		if errors.Is(err, store.ErrFenced) {
			j.contested.Store(true)
		} else {
			failures++
		}
		if failures == attempts || !retry.Sleep(ctx, rand.N(pause)) {
			return err
		}
	}
}

func (j *Journal) attempt(ctx context.Context, group []*change, id uint64) error {
	all := &Txn{ctx: ctx, journal: j}
	for _, c := range group {
		own := &Txn{ctx: ctx, journal: j, parent: all}
		c.err = c.decide(own)
		if own.failure != nil {
			return own.failure
		}
		if c.err == nil {
			all.absorb(own)
		}
	}
	if len(all.records) == 0 && len(all.puts) == 0 && all.added == (Tally{}) {
		return nil
	}
	notes := j.notes(all, id)
	if err := j.writer.Commit(ctx, append(all.records, notes...)...); err != nil {
		return err
	}
	for _, note := range notes {
		if err := j.apply(note, false); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) open(ctx context.Context) (err error) {
	if j.writer != nil && j.held < heldBytes {
		return nil
	}
	if j.writer == nil {
		if j.writer, err = j.log.Writer(ctx, fmt.Sprintf("%s.%d", j.partition.Topic, j.partition.Index)); err != nil {
			j.writer = nil
			return err
		}
	}
	return j.catchUp(ctx)
}

func (j *Journal) closeWriter() error {
	if j.writer == nil {
		return nil
	}
	defer func() { j.writer = nil }()
	return j.writer.Close()
}

// View shows look all that has been committed, in any process, and fences nobody.
func (j *Journal) View(ctx context.Context, look func(*Txn) error) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := j.catchUp(ctx); err != nil {
		return errors.Join(err, j.closeWriter()) // the entries may be older than our own commits
	}
	tx := &Txn{ctx: ctx, journal: j}
	err := look(tx)
	return cmp.Or(tx.failure, err)
}

// Recall is View for keys that nobody sets any more. It reads the log only for a large value.
func (j *Journal) Recall(ctx context.Context, look func(*Txn) error) error {
	select {
	case j.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	tx := &Txn{ctx: ctx, journal: j}
	err := look(tx)
	if <-j.turn; tx.failure != nil { // it may have moved, as an erasure rewrites it
		return j.View(ctx, look)
	}
	return err
}

// Close releases the Writer. A later Update opens another.
func (j *Journal) Close() error {
	j.turn <- struct{}{}
	defer func() { <-j.turn }()
	return j.closeWriter()
}

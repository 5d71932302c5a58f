//go:build sim

package server

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

type mishap int

const (
	none        mishap = iota
	lostRequest        // the call fails, and has no effect
	lostReply          // it fails, but has its effect
	late               // it fails, and has its effect some time later
	slowCall           // it succeeds, after some time
	repeated           // it is made twice, if an adapter may do that
	mishaps
)

var errUnreachable = diag.New(diag.Unavailable, "the store does not answer")

// line is one run of a process's way to the stores.
type line struct {
	*simulation

	mu      sync.Mutex
	random  *rand.Rand
	armed   map[string]mishap // by the name of a call
	cut     bool
	resumed chan struct{} // nil unless the process is paused
	// session ends when the process's groups give up on it.
	session context.Context
	expire  context.CancelFunc
}

// awake waits out a pause, and reports whether the process is still alive.
func (l *line) awake() bool {
	l.mu.Lock()
	resumed := l.resumed
	l.mu.Unlock()
	if resumed != nil {
		<-resumed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.cut
}

func (l *line) draw(name string) (mishap, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.armed[name]
	if delete(l.armed, name); m == none {
		// A call takes time, so that a crash or a pause can come between any two.
		return none, time.Duration(l.random.Int64N(int64(20 * time.Millisecond)))
	}
	l.faults.Add(1)
	return m, time.Duration(l.random.Int64N(int64(4 * time.Second)))
}

// call makes a call to a store. repeatable says whether a real adapter may send it again.
func (l *line) call(ctx context.Context, name string, repeatable bool, do func(context.Context) error) (err error) {
	m, delay := l.draw(name)
	if m == none || m == slowCall {
		retry.Sleep(ctx, delay)
	}
	switch {
	case !l.awake() || m == lostRequest:
		return errUnreachable
	case m == late:
		l.strays.Go(func() {
			time.Sleep(delay)
			_ = do(context.WithoutCancel(ctx)) // nobody hears the answer
		})
		return errUnreachable
	case m == repeated && repeatable:
		_ = do(ctx) // its answer is lost
	}
	if err = do(ctx); !l.awake() || m == lostReply {
		return errUnreachable
	}
	return err
}

// fetch is call for a result, which a late call does not give.
func fetch[T any](ctx context.Context, l *line, name string, do func(context.Context) (T, error)) (result T, err error) {
	results := make(chan T, 1)
	err = l.call(ctx, name, false, func(ctx context.Context) error {
		result, err := do(ctx)
		results <- result
		return err
	})
	if err == nil {
		result = <-results
	}
	return result, err
}

func (l *line) stores() store.Stores {
	return store.Stores{Log: simLog{l.real.Log, l}, Lake: simLake{l.real.Lake, l}, Warehouse: simWarehouse{l.real.Warehouse, l}, Cache: simCache{l.real.Cache}}
}

// calls are those that can be armed. A commit goes by the kind of its writer.
var calls = []string{
	"append", "writer", "read", "bounds", "trim", "commit task", "commit sink", "commit control", "commit batch", "commit receipts",
	"create", "put", "read file", "list", "remove", "insert", "scan", "delete",
}

type simLog struct {
	store.Log
	line *line
}

func cloneRecords(records []store.Record) []store.Record {
	records = slices.Clone(records)
	for i, r := range records {
		records[i].Key, records[i].Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
	}
	return records
}

func (simLog) Close() error { return nil }

func (s simLog) Append(ctx context.Context, records ...store.Record) error {
	records = cloneRecords(records)
	return s.line.call(ctx, "append", true, func(ctx context.Context) error { return s.Log.Append(ctx, records...) })
}

func (s simLog) Trim(ctx context.Context, p store.Partition, before int64) error {
	return s.line.call(ctx, "trim", true, func(ctx context.Context) error { return s.Log.Trim(ctx, p, before) })
}

func (s simLog) Bounds(ctx context.Context, p store.Partition) (start, end int64, err error) {
	bounds, err := fetch(ctx, s.line, "bounds", func(ctx context.Context) (bounds [2]int64, err error) {
		bounds[0], bounds[1], err = s.Log.Bounds(ctx, p)
		return bounds, err
	})
	return bounds[0], bounds[1], err
}

func (s simLog) Read(ctx context.Context, p store.Partition, from int64, maxBytes int, wait time.Duration) ([]store.Record, int64, error) {
	type page struct {
		records []store.Record
		next    int64
	}
	read, err := fetch(ctx, s.line, "read", func(ctx context.Context) (read page, err error) {
		read.records, read.next, err = s.Log.Read(ctx, p, from, maxBytes, wait)
		return read, err
	})
	return read.records, max(read.next, from), err
}

func (s simLog) Writer(ctx context.Context, name string) (store.Writer, error) {
	w, err := fetch(ctx, s.line, "writer", func(ctx context.Context) (store.Writer, error) { return s.Log.Writer(ctx, name) })
	if err != nil {
		return nil, err
	}
	kind := "commit task"
	for _, other := range []string{"sink", "control", "batch", "receipts"} {
		if bytes.Contains([]byte(name), []byte(other)) {
			kind = "commit " + other
		}
	}
	return simWriter{w, s.line, kind}, nil
}

func (s simLog) ShareStateful(ctx context.Context, group string, tasks store.StatefulTasks) error {
	return s.Share(ctx, group, tasks.N, tasks.Run)
}

// Share lets the tasks of a process whose session has ended run on, until a while after it has woken.
func (s simLog) Share(ctx context.Context, group string, n int, run func(context.Context, int)) (err error) {
	for err == nil && ctx.Err() == nil && s.line.awake() {
		s.line.mu.Lock()
		session := s.line.session
		s.line.mu.Unlock()
		member, leave := context.WithCancel(ctx)
		forget := context.AfterFunc(session, leave)
		var zombies sync.WaitGroup
		err = s.Log.Share(member, group, n, func(owned context.Context, task int) {
			running, stop := context.WithCancel(ctx)
			ended := make(chan struct{})
			go func() { defer close(ended); run(running, task) }()
			if <-owned.Done(); session.Err() == nil {
				stop()
				<-ended
				return
			}
			zombies.Go(func() {
				s.line.awake()
				retry.Sleep(ctx, 2*time.Second)
				stop()
				<-ended
			})
		})
		zombies.Wait()
		forget()
		leave()
	}
	<-ctx.Done()
	return err
}

type simWriter struct {
	store.Writer
	line *line
	kind string
}

func (simWriter) Close() error { return nil } // a commit may still be on its way

func (s simWriter) Commit(ctx context.Context, records ...store.Record) error {
	records = cloneRecords(records)
	return s.line.call(ctx, s.kind, false, func(ctx context.Context) error { return s.Writer.Commit(ctx, records...) })
}

type simLake struct {
	store.Lake
	line *line
}

func (simLake) Close() error { return nil }

func (s simLake) Create(ctx context.Context, name string, data []byte) error {
	data = bytes.Clone(data)
	return s.line.call(ctx, "create", true, func(ctx context.Context) error { return s.Lake.Create(ctx, name, data) })
}

func (s simLake) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return s.line.call(ctx, "put", false, func(ctx context.Context) error {
		return s.Lake.Put(ctx, name, func(w io.Writer) error { _, err := data.WriteTo(w); return err })
	})
}

func (s simLake) Read(ctx context.Context, name string) ([]byte, error) {
	return fetch(ctx, s.line, "read file", func(ctx context.Context) ([]byte, error) { return s.Lake.Read(ctx, name) })
}

func (s simLake) List(ctx context.Context, dir string) ([]string, error) {
	return fetch(ctx, s.line, "list", func(ctx context.Context) ([]string, error) { return s.Lake.List(ctx, dir) })
}

func (s simLake) Remove(ctx context.Context, name string) error {
	return s.line.call(ctx, "remove", true, func(ctx context.Context) error { return s.Lake.Remove(ctx, name) })
}

type simWarehouse struct {
	store.Warehouse
	line *line
}

func (simWarehouse) Close() error { return nil }

func (s simWarehouse) Insert(ctx context.Context, layout *plan.Layout, run store.Run, rows []store.Rows) error {
	rows = slices.Clone(rows)
	for i, r := range rows {
		rows[i].Batch = column.NewBatch(r.Batch.Types())
		rows[i].Batch.AppendRows(r.Batch, r.Batch.Sel)
	}
	return s.line.call(ctx, "insert", false, func(ctx context.Context) error { return s.Warehouse.Insert(ctx, layout, run, rows) })
}

func (s simWarehouse) Delete(ctx context.Context, id string, segments []store.Segment) error {
	segments = slices.Clone(segments)
	return s.line.call(ctx, "delete", true, func(ctx context.Context) error { return s.Warehouse.Delete(ctx, id, segments) })
}

// Scan meets its mishap first, since nothing may be emitted once it has returned.
func (s simWarehouse) Scan(ctx context.Context, scan store.Scan, emit func(*column.Batch) error) error {
	if err := s.line.call(ctx, "scan", false, func(context.Context) error { return nil }); err != nil {
		return err
	}
	return s.Warehouse.Scan(ctx, scan, emit)
}

type simCache struct{ store.Cache }

func (simCache) Close() error { return nil }

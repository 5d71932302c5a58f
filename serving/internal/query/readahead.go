package query

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

const (
	// aheadBytes is the most that one helper has read and its query has not yet taken.
	aheadBytes = 16 << 20
	// aheadBatches is enough of the narrowest batches to fill that.
	aheadBatches = 256
)

// newHelpers returns a permit for each goroutine that may read ahead, in all queries together.
// What they hold is at most an eighth of the queries' memory.
func newHelpers(queryBytes int) *semaphore.Weighted {
	return semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), queryBytes/8/aheadBytes)))
}

// scanFunc passes a file's rows to emit, which may keep them.
type scanFunc func(ctx context.Context, f source.File, emit emitFunc) error

// readAhead gives the rows of files in their order, while helpers decode those that come next.
// With n helpers, each has every nth file. A query that finds none free reads for itself.
type readAhead struct {
	scan    scanFunc
	files   []source.File
	taken   int
	queues  []queue
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// queue is what one helper has read.
type queue struct {
	items chan queued
	room  *semaphore.Weighted // in bytes
}

// queued is a batch, or without one the end of a file.
type queued struct {
	batch *column.Batch
	bytes int64
	err   error
}

// startReadAhead returns a readAhead that must be closed.
func startReadAhead(ctx context.Context, helpers *semaphore.Weighted, files []source.File, scan scanFunc) *readAhead {
	r := &readAhead{scan: scan, files: files}
	ctx, r.cancel = context.WithCancel(ctx)
	for len(r.queues) < len(files) && helpers.TryAcquire(1) {
		r.queues = append(r.queues, queue{make(chan queued, aheadBatches), semaphore.NewWeighted(aheadBytes)})
	}
	for first, q := range r.queues {
		r.running.Go(func() {
			defer helpers.Release(1)
			for i := first; i < len(files); i += len(r.queues) {
				if err := q.fill(ctx, files[i], scan); q.put(ctx, queued{err: err}) != nil || err != nil {
					return
				}
			}
		})
	}
	return r
}

func (q queue) fill(ctx context.Context, f source.File, scan scanFunc) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // which must end the query, and not the server
			err = fmt.Errorf("panic while reading %s: %v\n%s", f.Name, cause, debug.Stack())
		}
	}()
	return scan(ctx, f, func(b *column.Batch) error {
		return q.put(ctx, queued{batch: b, bytes: int64(min(tableread.Size(b), aheadBytes))})
	})
}

func (q queue) put(ctx context.Context, item queued) error {
	if err := q.room.Acquire(ctx, item.bytes); err != nil {
		return err
	}
	select {
	case q.items <- item:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// next passes the rows of the next n files to emit. After an error, only close may be called.
func (r *readAhead) next(ctx context.Context, n int, emit emitFunc) (err error) {
	for end := r.taken + n; r.taken < end && err == nil; r.taken++ {
		if len(r.queues) == 0 {
			err = r.scan(ctx, r.files[r.taken], emit)
		} else {
			err = r.queues[r.taken%len(r.queues)].take(ctx, emit)
		}
	}
	return err
}

func (q queue) take(ctx context.Context, emit emitFunc) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case item := <-q.items:
			if item.batch == nil {
				return item.err
			}
			if err := emit(item.batch); err != nil {
				return err
			}
			q.room.Release(item.bytes)
		}
	}
	return ctx.Err()
}

func (r *readAhead) close() {
	r.cancel()
	r.running.Wait()
}

package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/ingest/internal/sourcelog"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	flushAge = time.Minute
	// pendingBytes is shared among the partitions, within the two bounds after it.
	pendingBytes    = 64 << 20
	leastFlushBytes = 8 << 20
	mostFlushBytes  = 32 << 20
	readBytes       = 2 << 20
	pollEvery       = time.Second
	keepLog         = 7 * 24 * time.Hour
	milestoneEvery  = 6 * time.Hour
)

// Run archives the partitions of a source that fall to this process, until ctx is
// done. What is pending then is still in the log, for the next archiver.
func (a *Archive) Run(ctx context.Context, s *plan.Source) {
	a.metrics.failures.WithLabelValues(s.Name) // an alert on its increase needs the zero
	partitions := 0
	for _, other := range a.env.Project.Sources {
		partitions += other.Partitions
	}
	limit := min(max(pendingBytes/partitions, leastFlushBytes), mostFlushBytes)
	retry.Forever(ctx, a.env.Logger, "share the archiving of "+s.Name, func(ctx context.Context) error {
		return a.env.Log.Share(ctx, "archive."+s.Name, s.Partitions, func(ctx context.Context, p int) {
			defer a.metrics.oldest.DeleteLabelValues(s.Name, strconv.Itoa(p))
			retry.Forever(ctx, a.env.Logger, fmt.Sprintf("archive partition %d of %s", p, s.Name), func(ctx context.Context) error {
				err := (&archiver{Archive: a, source: s, partition: p, limit: limit}).run(ctx)
				if ctx.Err() == nil {
					a.metrics.failures.WithLabelValues(s.Name).Inc()
				}
				return err
			})
		})
	})
}

// archiver moves one partition, until its first error.
type archiver struct {
	*Archive
	source    *plan.Source
	partition int
	limit     int

	pending *pending
}

func (w *archiver) log() store.Partition { return record.Partition(w.source.Name, w.partition) }

func (w *archiver) run(ctx context.Context) error {
	err := w.resume(ctx)
	if err == nil {
		err = w.checkLog(ctx, w.pending.from)
	}
	for err == nil && ctx.Err() == nil {
		err = w.step(ctx)
	}
	return err
}

// resume starts afresh from what the lake holds, and makes that known.
func (w *archiver) resume(ctx context.Context) error {
	c, err := w.refresh(ctx, w.source.Name)
	if err != nil {
		return err
	}
	w.pending = newPending(c.marks[w.partition])
	told, err := w.Mark(w.source.Name, w.partition)
	if err == nil && told.Offset > w.pending.from.Offset { // as after the lake is restored from a backup
		err = w.env.Ledger.Write(ctx, ledger.Put(progressKey(w.source.Name, w.partition), progress{Mark: w.pending.from}))
	}
	if err != nil {
		return err
	}
	return w.announce(ctx)
}

func (w *archiver) checkLog(ctx context.Context, mark record.Mark) error {
	return sourcelog.Holds(ctx, w.env.Log, w.source.Name, w.partition, mark)
}

func (w *archiver) step(ctx context.Context) error {
	asked := w.env.Ledger.State().Version(wantedFolder)
	offsets, err := w.wanted(w.source.Name, w.source.Partitions)
	if err != nil {
		return err
	}
	wanted, wait := offsets[w.partition], time.Duration(0)
	if wanted > w.pending.to.Offset {
		wait = pollEvery
	}
	before := w.pending.to.Offset
	if err := w.read(ctx, wait); err != nil {
		return err
	}
	p := w.pending
	if p.to.Offset > p.from.Offset && p.since.IsZero() {
		p.since = w.env.Now()
	}
	switch {
	case p.from.Offset < wanted && wanted <= p.to.Offset, !p.since.IsZero() && w.env.Now().Sub(p.since) >= flushAge:
		if err := w.flush(ctx); err != nil {
			return err
		}
		retry.Succeeded(ctx)
		return nil
	case p.to.Offset > before || wait > 0:
		return nil
	}
	w.rest(ctx, asked)
	return w.announce(ctx)
}

// rest returns after a while, or as soon as someone asks for a flush.
func (w *archiver) rest(ctx context.Context, asked int64) {
	timer := time.NewTimer(pollEvery)
	defer timer.Stop()
	for state := w.env.Ledger.State(); state.Version(wantedFolder) == asked; state = w.env.Ledger.State() {
		select {
		case <-state.Replaced():
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *archiver) read(ctx context.Context, wait time.Duration) error {
	records, next, err := w.env.Log.Read(ctx, w.log(), w.pending.to.Offset, readBytes, wait)
	if errors.Is(err, store.ErrTrimmed) {
		err = errGap(w.source.Name, w.partition, w.pending.to.Offset)
		w.env.Logger.Error("events may be lost", "error", err)
	}
	if err != nil {
		return err
	}
	for _, raw := range records {
		after := w.pending.to
		e, err := after.Pass(raw, record.AllColumns)
		if err != nil {
			return err
		}
		after.Seal = after.Seal.After(raw, e.Record)
		if !w.pending.takes(e, w.limit) {
			reached := w.pending.to.Offset
			if err := w.flush(ctx); err != nil || w.pending.to.Offset != reached {
				return err // another archiver came first: read on from where it stopped
			}
		}
		if w.pending.records == 0 {
			w.gauge(e.Ingested)
		}
		if err := w.pending.add(e, after, w.env.Project.Zone); err != nil {
			return err
		}
	}
	w.pending.to.Offset = max(next, w.pending.to.Offset)
	return nil
}

func (w *archiver) gauge(ingested int64) {
	w.metrics.oldest.WithLabelValues(w.source.Name, strconv.Itoa(w.partition)).Set(float64(ingested) / 1e6)
}

// keepLog is how long the log keeps what is archived.
func (w *archiver) keepLog() time.Duration {
	return min(keepLog, cmp.Or(time.Duration(w.source.Retention)*time.Microsecond, keepLog))
}

func errGap(src string, partition int, offset int64) error {
	return diag.New(diag.Corrupt, "the log has dropped partition %d of %s from offset %d, which was never archived", partition, src, offset).
		WithHint("Tideline trims its own topics: turn off their retention; then %s", sourcelog.RepairHint)
}

// announce brings the ledger up to the lake, and trims the log behind what has
// long been archived.
func (w *archiver) announce(ctx context.Context) error {
	key, now := progressKey(w.source.Name, w.partition), w.env.Now()
	old, err := ledger.Get[progress](w.env.Ledger.State(), key)
	if err != nil {
		return err
	}
	if old == nil {
		old = &progress{Mark: record.Beginning}
	}
	next := progress{Mark: w.pending.from, Milestones: old.Milestones}
	for len(next.Milestones) > 0 && now.Sub(next.Milestones[0].At) >= w.keepLog() && next.Milestones[0].Offset <= next.Mark.Offset {
		before := next.Milestones[0].Offset
		next.Milestones = next.Milestones[1:]
		if err := w.env.Log.Trim(ctx, w.log(), before); err != nil {
			return err
		}
	}
	moved := next.Mark.Offset > old.Mark.Offset
	if n := len(next.Milestones); moved && (n == 0 || now.Sub(next.Milestones[n-1].At) >= milestoneEvery) {
		next.Milestones = append(slices.Clip(next.Milestones), milestone{At: now, Offset: next.Mark.Offset})
	}
	if !moved && len(next.Milestones) == len(old.Milestones) {
		return nil
	}
	return w.env.Ledger.Write(ctx, ledger.Put(key, next))
}

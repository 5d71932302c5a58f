package state

import (
	"context"
	"errors"
	"math/bits"
	"slices"
)

const (
	// Runs within a factor of four in size form a tier. A tier is merged at
	// eagerRuns if that pays, and otherwise only at lazyRuns: cold rows are seldom rewritten.
	eagerRuns = 4
	lazyRuns  = 16
	// At maxRuns, a table waits for its merges.
	maxRuns = 64
	// blockProbes is the cost of reading a block, in looks at a filter. Merging a row costs about two.
	blockProbes = 32
)

// compaction is what a table knows about merging its runs.
type compaction struct {
	merges []*merge
	// probes counts the work of reads since merges were last considered.
	probes int64
	// cancelled counts the cancelled rows that reads have passed since all runs were merged.
	cancelled int64
	// shrinking says that the last merge gave clearly less than it took.
	shrinking bool
	// unpurged is set while a purge waits for the merges under way, to start its own.
	unpurged bool
}

// merge is a goroutine that writes the sum of some runs.
type merge struct {
	inputs []*run
	purges bool
	cancel context.CancelFunc
	done   chan struct{}
	output *run
	err    error
}

// compact takes in finished merges, and starts those that are due.
func (t *Table) compact() error {
	if t.visits > 0 {
		return nil
	}
	t.probes = 0
	for {
		if err := t.finishMerges(); err != nil {
			return err
		}
		if t.unpurged && len(t.merges) == 0 {
			if err := t.mergeCancelled(); err != nil {
				return err
			}
		}
		// Reads that wade through cancelled rows, as at the head of a queue, soon cost more than removing them.
		if total, _ := sumSizes(t.runs); len(t.merges) == 0 && t.cancelled > 2*total.rows+reviewProbes {
			t.cancelled = 0
			return t.mergeAll()
		}
		t.startMerges()
		if len(t.runs) < maxRuns || len(t.merges) == 0 {
			return nil
		}
		<-t.merges[len(t.merges)-1].done
	}
}

func (t *Table) mergeAll() error {
	if err := t.flush(); err != nil {
		return err
	}
	if idle := t.idleRuns(); len(idle) > 1 {
		t.startMerge(idle)
	}
	return nil
}

func (t *Table) idleRuns() []*run {
	return slices.DeleteFunc(slices.Clone(t.runs), func(r *run) bool { return r.merging })
}

func sumSizes(runs []*run) (total, largest sizes) {
	for _, r := range runs {
		total.rows += r.size.rows
		total.bytes += r.size.bytes
		total.negativeBytes += r.size.negativeBytes
		if r.size.bytes > largest.bytes {
			largest = r.size
		}
	}
	return total, largest
}

func (t *Table) startMerges() {
	if len(t.runs) < 2 || t.unpurged {
		return
	}
	// Merge everything if about half of it would cancel.
	if total, largest := sumSizes(t.runs); len(t.merges) == 0 && 4*(total.negativeBytes-largest.negativeBytes) > total.bytes {
		t.startMerge(slices.Clone(t.runs))
		return
	}
	var tiers [32][]*run
	for _, r := range t.idleRuns() {
		tier := bits.Len64(uint64(r.size.bytes)>>16) / 2
		tiers[tier] = append(tiers[tier], r)
	}
	for _, runs := range slices.Backward(tiers[:]) {
		var probes int64
		for _, r := range runs {
			probes += r.probes
		}
		total, _ := sumSizes(runs)
		if len(runs) >= lazyRuns || len(runs) >= eagerRuns && (t.shrinking || probes > 2*total.rows) {
			t.startMerge(runs)
		}
	}
}

func (t *Table) startMerge(inputs []*run) *merge {
	ctx, cancel := context.WithCancel(context.Background())
	m := &merge{inputs: inputs, cancel: cancel, done: make(chan struct{})}
	for _, r := range inputs {
		r.merging = true
	}
	t.merges = append(t.merges, m)
	go func() {
		defer close(m.done)
		rows := &reader{keyRange: everything}
		for _, r := range inputs {
			rows.addRun(r, nil)
		}
		m.output, m.err = writeRun(ctx, t.store.folder, rows)
	}()
	return m
}

func (t *Table) finishMerges() (err error) {
	t.merges = slices.DeleteFunc(t.merges, func(m *merge) bool {
		select {
		case <-m.done:
			err = errors.Join(err, t.install(m))
			return true
		default:
			return false
		}
	})
	return err
}

// install replaces a finished merge's inputs with its output.
func (t *Table) install(m *merge) (err error) {
	m.cancel()
	if m.err != nil {
		for _, r := range m.inputs {
			r.merging = false
		}
		return m.err
	}
	t.runs = slices.DeleteFunc(t.runs, func(r *run) bool { return slices.Contains(m.inputs, r) })
	total, _ := sumSizes(m.inputs)
	t.shrinking = m.output == nil || 4*m.output.size.bytes < 3*total.bytes
	if m.output != nil {
		t.runs = append(t.runs, m.output)
	}
	for _, r := range m.inputs {
		err = errors.Join(err, t.discard(r))
	}
	return err
}

// stopMerges abandons the merges, whose errors then no longer matter.
func (t *Table) stopMerges() (err error) {
	for _, m := range t.merges {
		m.cancel()
		<-m.done
		if m.output != nil {
			err = errors.Join(err, t.discard(m.output))
		}
	}
	t.compaction = compaction{}
	return err
}

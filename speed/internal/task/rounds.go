package task

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tideline-data/tideline/speed/internal/job"
)

const (
	// A task ends its reading busyEpoch after the last epoch's, or idleEpoch after it once it runs out of
	// input. The others follow as soon as they hear of it. Every task signals every other, so
	// idleEpoch is that of up to four tasks, and grows with their number up to busyEpoch.
	busyEpoch = time.Second
	idleEpoch = 200 * time.Millisecond
	// A task that has taken bulkEvents has run out only after bulkPause without any. Changes
	// to a row cancel within an epoch, so a bulk load costs less in long ones.
	bulkEvents = 1 << 16
	bulkPause  = 100 * time.Millisecond
	// Open groups go only at a commit, so a task also stops when they take this much memory.
	epochGroupBytes = 8 << 20
	// settleTime is how long a task that has had nothing to commit must have run to count as well.
	settleTime = 10 * time.Second
)

// runRounds takes part in the job's rounds, which job.Marker describes.
func (t *task) runRounds(ctx context.Context) (err error) {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t.startInputs(ctx, &readers)
	defer time.AfterFunc(settleTime, t.healthy).Stop()
	var next *job.Directive
	for err == nil {
		switch t.saved.Phase {
		case reading:
			next, err = t.read(ctx)
			t.saved.Phase, t.lastEpoch = working, time.Now()
		case working:
			err, next = t.endRound(ctx, next), nil
		case mending:
			t.startSources(ctx, &readers)
			err = t.pushDifferences(ctx)
			t.saved.Phase = working
		case retiring:
			err = t.retireKeys(ctx)
			t.saved.Phase = working
		default:
			if err = t.awaitMarkers(ctx); err == nil {
				err = t.beginRound()
			}
		}
	}
	return err
}

// read takes events until it is time to end the epoch's first round. Task 0 may return a directive for the next epoch.
func (t *task) read(ctx context.Context) (*job.Directive, error) {
	if err := t.beginPurge(); err != nil {
		return nil, err
	}
	var lastTaken time.Time
	for shuffled := t.saved.Shuffle; ; {
		state := t.env.Ledger.State()
		if err := t.takeShuffled(); err != nil {
			return nil, err
		}
		took, err := t.takeEvents(state)
		if err == nil && t.flow.Crowded() {
			_, err = t.flow.Work(t.full)
		}
		if err != nil {
			return nil, err
		}
		if took {
			lastTaken = time.Now()
		}
		if next, err := t.direct(ctx, state); next != nil || err != nil {
			return next, err
		}
		if answers, err := t.answersOrders(state); answers || err != nil {
			return nil, err
		}
		reached, err := t.reached(state)
		if err != nil || len(t.saved.Markers) > 0 || t.full() || t.flow.GroupBytes() >= epochGroupBytes {
			return nil, err
		}
		var due, upkeep <-chan time.Time
		left := t.epochLeft(took, lastTaken)
		switch wanted := !lastTaken.IsZero() || reached && t.saved.Directed; {
		case wanted && left <= 0:
			return nil, nil
		case took || len(t.inputs.unread.records)+len(t.inputs.shuffled) > 0:
			continue
		case wanted:
			due = time.After(left)
		case t.saved.Shuffle == shuffled && t.state.PendingBytes() > 0:
			upkeep = time.After(t.upkeepPause())
		}
		select {
		case <-t.inputs.wake:
		case <-state.Replaced():
		case <-due:
		case <-upkeep:
			if err := t.write(ctx, nil); err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// epochLeft is how long the task reads on if no more events come.
func (t *task) epochLeft(took bool, lastTaken time.Time) time.Duration {
	since, events := time.Since(t.lastEpoch), int64(0)
	for _, n := range t.taken {
		events += n
	}
	idle := min(busyEpoch, idleEpoch*time.Duration(max(t.spec.Tasks, 4))/4)
	switch {
	case took:
		return busyEpoch - since
	case events >= bulkEvents:
		return min(busyEpoch-since, max(idle-since, bulkPause-time.Since(lastTaken)))
	}
	return idle - since
}

// endRound works off what waits, and commits with the task's marker.
func (t *task) endRound(ctx context.Context, next *job.Directive) error {
	if err := t.drain(ctx); err != nil {
		return err
	}
	reached, err := t.reached(t.env.Ledger.State())
	if err != nil {
		return err
	}
	if reached {
		if err := t.noteInherited(ctx); err != nil {
			return err
		}
	}
	marker := job.Marker{Task: t.index, Round: t.saved.Round, Sent: t.saved.Sent, Reached: reached, Next: next}
	t.saved.Phase, t.saved.Sent, t.saved.Markers = waiting, false, append(t.saved.Markers, marker)
	return t.commit(ctx, &marker)
}

// awaitMarkers takes shuffled rows until every task has ended the round.
func (t *task) awaitMarkers(ctx context.Context) error {
	for {
		if err := t.takeShuffled(); err != nil || len(t.saved.Markers) == t.spec.Tasks {
			return err
		}
		if t.flow.Crowded() {
			if err := t.drain(ctx); err != nil {
				return err
			}
			if t.full() {
				if err := t.commit(ctx, nil); err != nil {
					return err
				}
			}
			continue
		}
		select {
		case <-t.inputs.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// beginRound decides from a round's markers what the next one is. All tasks decide alike.
func (t *task) beginRound() error {
	markers := t.saved.Markers
	t.saved.Round, t.saved.Phase, t.saved.Markers = t.saved.Round+1, working, nil
	for _, m := range markers {
		if m.Next != nil {
			t.saved.Next = m.Next
		}
	}
	if !job.EndsEpoch(markers) {
		return nil
	}
	if t.morePasses() {
		t.beginPass(t.saved.Mend.Pass + 1)
		return nil
	}
	t.saved.Mend = nil
	t.prepareMend()
	switch next := t.saved.Next; {
	case next != nil:
		t.saved.Next = nil
		return t.apply(next)
	case t.saved.Succeeding && !slices.ContainsFunc(markers, func(m job.Marker) bool { return !m.Reached }):
		return t.takeOver()
	case !t.saved.Succeeding && len(t.saved.Inherited) > 0:
		t.saved.Phase = retiring
		return nil
	}
	t.saved.Phase = reading
	return nil
}

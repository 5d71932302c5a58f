package intake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	inboxPoll = 100 * time.Millisecond
	// inboxBytes is about how much of a topic is fetched at once, over all its partitions.
	inboxBytes = 2 << 20
	// A backlog is committed after this many fetches, or once its parcel is this large.
	inboxRounds, inboxParcel = 8, 16 << 20
)

// InboxLag counts the offsets of a source's topic that are yet to be taken in.
func (in *Intake) InboxLag(ctx context.Context, source string) (int64, error) {
	g := in.gates[source]
	if g == nil || g.Topic == "" {
		return 0, nil
	}
	now, at, err := g.viewInbox(ctx)
	return at.lag(now, allLanes()), err
}

// Drain returns once all that a source's topic holds now is in the source's log.
func (in *Intake) Drain(ctx context.Context, source string) error {
	g := in.gates[source]
	if g == nil || g.Topic == "" {
		return nil
	}
	goal, at, err := g.viewInbox(ctx)
	for err == nil {
		if at.lag(goal, allLanes()) == 0 {
			return nil
		}
		var now inboxState
		if now, at, err = g.viewInbox(ctx); err == nil && !now.Equal(goal.Lineage) {
			goal = now
		}
		if err == nil && !retry.Sleep(ctx, inboxPoll/2) {
			err = ctx.Err()
		}
	}
	return fmt.Errorf("wait for topic %s to be taken into %s: %w", g.Topic, source, err)
}

// ReadInbox takes in the lanes of a source's topic that fall to this process, until ctx is done.
func (in *Intake) ReadInbox(ctx context.Context, source string) {
	g := in.gates[source]
	if g.Topic == "" {
		return
	}
	what := "read topic " + g.Topic
	retry.Forever(ctx, in.env.Logger, what, func(ctx context.Context) error {
		return shareTogether(ctx, in.env.Log, "inbox."+source, lanes, func(ctx context.Context, own []int) {
			defer in.metrics.inboxLag.WithLabelValues(g.Name).Set(0)
			retry.Forever(ctx, in.env.Logger, what, func(ctx context.Context) (err error) {
				r := &inboxReader{Intake: in, gate: g, own: own}
				r.lease, r.committed, err = g.takeLanes(ctx, own)
				for err == nil && ctx.Err() == nil {
					err = r.step(ctx)
				}
				return err
			})
		})
	})
}

// inboxReader reads some lanes of a user's topic under one lease, until its first error.
type inboxReader struct {
	*Intake
	merger
	gate      *gate
	own       []int
	lease     lease
	committed cursors
	// queues were all read under lineage.
	queues  []*queue
	lineage store.Lineage
}

func (r *inboxReader) step(ctx context.Context) error {
	now, err := r.gate.inboxState(ctx, &r.committed, r.own)
	if err != nil {
		return err
	}
	r.metrics.inboxLag.WithLabelValues(r.gate.Name).Set(float64(r.committed.lag(now, r.own)))
	p := r.newParcel(r.gate, false, 0)
	gaps, err := r.align(ctx, now, p)
	if err != nil {
		return err
	}
	for round := 0; round < inboxRounds && len(r.queues) > 0; round++ {
		if err := r.fill(ctx); err != nil {
			return err
		}
		if err := r.merge(r.queues, p); err != nil {
			return err
		}
		if p.bytes >= inboxParcel || !slices.ContainsFunc(r.queues, (*queue).starved) {
			break
		}
	}
	next := r.reached(now.Lineage)
	if !slices.ContainsFunc(r.own, func(lane int) bool { return !next.equal(r.committed[lane]) }) {
		retry.Succeeded(ctx)
		retry.Sleep(ctx, inboxPoll)
		return nil
	}
	// A topic that was cut short or made again meanwhile may have given other messages under the same offsets.
	if after, err := r.env.Log.Lineage(ctx, r.gate.Topic, true); err != nil || !after.Equal(now.Lineage) {
		r.queues = nil
		return err
	}
	if err := r.commit(ctx, p, next); err != nil {
		return err
	}
	retry.Succeeded(ctx)
	r.metrics.count(p)
	r.metrics.gaps.WithLabelValues(r.gate.Name).Add(float64(gaps))
	return nil
}

// align gives each partition a queue that reads within its span. Where the topic
// may have dropped messages unread, it leaves a reject that says so, and counts a gap.
func (r *inboxReader) align(ctx context.Context, now inboxState, p *parcel) (gaps int, err error) {
	if !now.Equal(r.lineage) {
		r.queues, r.lineage = nil, now.Lineage
	}
	gap := func(q *queue, offset int64, reason string) {
		r.env.Logger.Error("events may be lost", "source", r.gate.Name, "origin", q.origin, "reason", reason)
		p.keep(q.origin, nil, []reject{{ID: newID(), Line: offset, Reason: reason, Partial: true}})
		gaps++
	}
	i := -1
	for partition, s := range now.spans {
		if !slices.Contains(r.own, partition%lanes) {
			continue
		}
		if i++; i < len(r.queues) && r.queues[i].next > s.end {
			return 0, fmt.Errorf("%s now ends at offset %d, before %d", r.queues[i].origin, s.end, r.queues[i].next)
		}
		if i == len(r.queues) {
			at := r.committed[partition%lanes]
			next, reason, err := r.gate.resume(ctx, at, now, partition)
			if err != nil {
				return 0, err
			}
			r.queues = append(r.queues, &queue{partition: partition, origin: fmt.Sprintf("topic %s, partition %d", r.gate.Topic, partition), next: next})
			if reason != "" {
				gap(r.queues[i], at.Offsets[partition], reason)
			}
		}
		q := r.queues[i]
		if q.end = s.end; q.empty() && q.next < s.start {
			gap(q, q.next, fmt.Sprintf("the topic holds offsets %d to %d, but %d was next: messages expired unread", s.start, s.end, q.next))
			q.next = s.start
		}
	}
	return gaps, nil
}

// fill reads on in each partition whose queue has run low.
func (r *inboxReader) fill(ctx context.Context) error {
	share := max(inboxBytes/len(r.queues), 128<<10)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, q := range r.queues {
		if q.next < q.end && q.bytes < share/2 {
			group.Go(func() error {
				messages, next, err := r.env.Log.Read(ctx, r.gate.inbox(q.partition), q.next, share, inboxPoll)
				if err != nil {
					return fmt.Errorf("%s, offset %d: %w", q.origin, q.next, err)
				}
				return q.add(ctx, r.newParcel(r.gate, false, 0), messages, next)
			})
		}
	}
	return group.Wait()
}

// reached returns a cursor that holds for all the reader's lanes.
func (r *inboxReader) reached(now store.Lineage) cursor {
	var followed cursors
	for _, lane := range r.own {
		followed[lane] = r.committed[lane].under(now)
	}
	next := followed[r.own[0]]
	next.Offsets, next.Epochs = make([]int64, len(now.Epochs)), slices.Clone(next.Epochs)
	for _, q := range r.queues {
		next.Offsets[q.partition], next.Epochs[q.partition] = q.offset(), followed[q.partition%lanes].Epochs[q.partition]
	}
	return next
}

func (r *inboxReader) commit(ctx context.Context, p *parcel, next cursor) error {
	for _, lane := range r.own {
		r.committed[lane] = next
	}
	return r.gate.journals[r.lease.Journal].Update(ctx, func(tx *journal.Txn) error {
		err := r.lease.check(tx)
		journal.PutJSON(tx, r.lease.key(), leaseState{Cursor: &next}, 0)
		p.commit(tx)
		return err
	})
}

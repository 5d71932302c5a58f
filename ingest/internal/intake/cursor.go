package intake

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// cursor is how far a user's topic has been taken in. An offset alone does not
// say that: the topic may be made again, or come back shorter from a crash, and
// then have other messages under the same offsets.
type cursor struct {
	// Offsets is shorter than the topic where partitions have not been seen yet.
	Offsets []int64 `json:"offsets,omitempty"`
	// Lineage is that under which the offsets hold. It is empty in what the first release stored.
	store.Lineage
	// Former is the ID of the topic before this one, which a broker that is behind may still give.
	Former string `json:"former,omitempty"`
}

func (c cursor) equal(other cursor) bool {
	return slices.Equal(c.Offsets, other.Offsets) && c.Equal(other.Lineage)
}

func (c cursor) remade(now store.Lineage) bool { return c.ID != "" && now.ID != "" && c.ID != now.ID }

// under returns c, without offsets, as it is to be once a lineage has been followed.
func (c cursor) under(now store.Lineage) cursor {
	if c.remade(now) {
		return cursor{Lineage: now, Former: c.ID}
	}
	epochs := slices.Clone(now.Epochs)
	for p := range min(len(epochs), len(c.Epochs)) {
		epochs[p] = max(epochs[p], c.Epochs[p])
	}
	return cursor{Lineage: store.Lineage{ID: now.ID, Epochs: epochs}, Former: c.Former}
}

func allLanes() (all []int) {
	for lane := range lanes {
		all = append(all, lane)
	}
	return all
}

// lag counts the offsets of some lanes that are yet to be taken in. It is not 0 before
// their readers have seen to a change of lineage, since that can take them back.
func (at *cursors) lag(now inboxState, of []int) (total int64) {
	var least int64
	for _, lane := range of {
		c := at[lane]
		for p := lane; p < len(now.spans); p += lanes {
			s := now.spans[p]
			if p < len(c.Offsets) && !c.remade(now.Lineage) {
				s.start = c.Offsets[p]
			}
			total += max(s.end-s.start, 0)
		}
		if len(now.spans) > 0 && len(c.Epochs) > 0 && !c.under(now.Lineage).Equal(c.Lineage) {
			least = 1
		}
	}
	return max(total, least)
}

// inboxState is a user's topic at one moment.
type inboxState struct {
	store.Lineage
	spans []offsetRange
}

// offsetRange is the offsets that a partition holds.
type offsetRange struct{ start, end int64 }

func (g *gate) inbox(partition int) store.Partition {
	return store.Partition{Topic: g.Topic, Index: partition, Foreign: true}
}

// inboxLineage makes the topic only if it has never been seen. After that, one
// that is missing has been deleted by its owner, who may want to make it anew.
func (g *gate) inboxLineage(ctx context.Context, at *cursors) (store.Lineage, error) {
	create := g.Partitions
	if slices.ContainsFunc(at[:], func(c cursor) bool { return len(c.Offsets) > 0 }) {
		create = 0
	}
	var now store.Lineage
	_, err := g.log.Foreign(ctx, g.Topic, create)
	if err == nil {
		now, err = g.log.Lineage(ctx, g.Topic, true)
	}
	former := func(c cursor) bool { return c.Former != "" && c.Former == now.ID }
	if diag.KindOf(err) == diag.NotFound || err == nil && slices.ContainsFunc(at[:], former) {
		err = diag.New(diag.NotFound, "topic %s has been deleted", g.Topic).WithHint("make it again, or take topic: out of the source")
	}
	return now, err
}

// inboxState has the spans of only some lanes.
func (g *gate) inboxState(ctx context.Context, at *cursors, of []int) (inboxState, error) {
	lineage, err := g.inboxLineage(ctx, at)
	if err != nil {
		return inboxState{}, err
	}
	spans := make([]offsetRange, len(lineage.Epochs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for p := range spans {
		if !slices.Contains(of, p%lanes) {
			continue
		}
		group.Go(func() (err error) {
			spans[p].start, spans[p].end, err = g.log.Bounds(ctx, g.inbox(p))
			return err
		})
	}
	return inboxState{Lineage: lineage, spans: spans}, group.Wait()
}

// viewInbox gives a topic that has been deleted no partitions, so that nothing waits for it.
func (g *gate) viewInbox(ctx context.Context) (now inboxState, at cursors, err error) {
	if at, err = g.viewCursors(ctx); err != nil {
		return now, at, err
	}
	if now, err = g.inboxState(ctx, &at, allLanes()); diag.KindOf(err) == diag.NotFound {
		return inboxState{}, at, nil
	}
	return now, at, err
}

// CheckInbox fails if a source's topic is gone.
func (in *Intake) CheckInbox(ctx context.Context, source string) error {
	g := in.gates[source]
	if g == nil || g.Topic == "" {
		return nil
	}
	at, err := g.viewCursors(ctx)
	if err == nil {
		_, err = g.inboxLineage(ctx, &at)
	}
	return err
}

// resume returns where to read a partition from, and why if that is not where the cursor is.
func (g *gate) resume(ctx context.Context, at cursor, now inboxState, p int) (next int64, reason string, err error) {
	s := now.spans[p]
	if p >= len(at.Offsets) {
		return s.start, "", nil
	}
	read := at.Offsets[p]
	if at.remade(now.Lineage) || at.ID == "" && read > s.end {
		return s.start, fmt.Sprintf("the topic was made again, and is read from its start; the old one had been read up to offset %d", read), nil
	}
	next = min(read, s.end)
	if p < len(at.Epochs) && at.Epochs[p] < now.Epochs[p] {
		next, err = g.log.Surviving(ctx, g.inbox(p), at.Epochs[p], read)
	}
	if next < read {
		reason = fmt.Sprintf("the partition lost its messages from offset %d on, and is read from there; those before %d had been taken in, and stay", next, read)
	}
	return next, reason, err
}

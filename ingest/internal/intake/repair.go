package intake

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/internal/base/diag"
)

// InboxCursor returns how far a source's topic has been taken in, for Amend.
func (in *Intake) InboxCursor(ctx context.Context, source string) (json.RawMessage, error) {
	at, err := in.gates[source].viewCursors(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(at)
}

// Fence ends the commits that dead processes left open.
func (in *Intake) Fence(ctx context.Context, source string) error {
	for _, j := range in.gates[source].journals {
		if err := j.Update(ctx, func(*journal.Txn) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Amend makes a source's receipts agree with a log that has surplus more events than
// they count. If it has fewer, they vouch for events that are gone, and would turn away
// whoever sends those again, so they are forgotten. archived, if not nil, is an earlier
// InboxCursor, before which no event is gone.
func (in *Intake) Amend(ctx context.Context, source string, surplus int64, archived json.RawMessage) error {
	g := in.gates[source]
	if err := g.endLeases(ctx, allLanes()); err != nil {
		return err
	}
	if archived != nil {
		if err := g.moveCursors(ctx, archived, surplus < 0); err != nil {
			return err
		}
	}
	tally, err := in.Tally(ctx, source)
	if err != nil {
		return err
	}
	rejects, err := in.Rejects(ctx, source, 0, 0)
	if err != nil {
		return err
	}
	for i := firstOpenJournal; surplus < 0 && i < journals; i++ {
		err := g.journals[i].Update(ctx, func(tx *journal.Txn) error {
			tx.Forget(func(string) bool { return true })
			return nil
		})
		if err != nil {
			return err
		}
	}
	return g.journals[keyedJournal].Update(ctx, func(tx *journal.Txn) error {
		// A chunk's reply names offsets, and a reject that was accepted since must stay so.
		tx.Forget(func(key string) bool {
			return strings.HasPrefix(key, "t") || surplus < 0 && !strings.HasPrefix(key, "c") && !aboutLoads(key) && key != spreadKey
		})
		tx.Append(nil, journal.Tally{Accepted: surplus, Rejected: rejects.Total - tally.Rejected})
		return nil
	})
}

// moveCursors goes back only if told to.
func (g *gate) moveCursors(ctx context.Context, archived json.RawMessage, back bool) error {
	var all cursors
	if err := json.Unmarshal(archived, &all); err != nil {
		return diag.New(diag.Corrupt, "the lake's note of how far topic %s was read is damaged: %w", g.Topic, err)
	}
	return g.editLanes(ctx, func(t *laneTable) error {
		for lane, to := range all {
			at := t.Cursors[lane]
			if back || to.Former == at.ID && at.ID != "" || !at.remade(to.Lineage) && sum(to.Offsets, lane) > sum(at.Offsets, lane) {
				t.Cursors[lane] = to
			}
		}
		return nil
	})
}

func sum(offsets []int64, lane int) (total int64) {
	for p := lane; p < len(offsets); p += lanes {
		total += offsets[p]
	}
	return total
}

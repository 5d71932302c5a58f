package intake

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/ingest/internal/rekey"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	// keyChangesAtOnce bounds a note, and the rows that one reading of a change log holds.
	keyChangesAtOnce = 8192
	// keyChangeTTL is how long the messages of an old id may take to come.
	keyChangeTTL = 7 * 24 * time.Hour
)

func keyChangesFolder(source string) string { return "ingest/rekeyed/" + source }

// keyChanges is a note in the ledger, of rows that still lack values of their old ids.
type keyChanges struct {
	Since     time.Time `json:"since"`
	Positions []string  `json:"positions"`
}

// rekeying is one process's work on a source's notes.
type rekeying struct {
	mu slow.Lock
	// triedAt has the source's ends at the last attempt, until which no other can find more.
	triedAt []int64
}

// noteKeyChanges has the note committed with the messages.
func (p *parcel) noteKeyChanges(c *chunk) {
	if !p.gate.ChangeLog() {
		return
	}
	var positions []string
	for _, row := range c.Batch.Sel {
		if c.Changes[row].Rekeyed {
			positions = append(positions, c.Changes[row].Position)
		}
	}
	for some := range slices.Chunk(positions, keyChangesAtOnce) {
		p.push(ledger.Put(keyChangesFolder(p.gate.Name)+"/"+rand.Text(), keyChanges{Since: time.UnixMicro(p.head.Ingested), Positions: some}))
	}
}

// FollowKeyChanges carries values over until ctx is done. Each attempt reads the whole change
// log, so one that leaves a note is repeated only when the note is twice as old.
func (in *Intake) FollowKeyChanges(ctx context.Context, source string) {
	folder := keyChangesFolder(source)
	retry.Forever(ctx, in.env.Logger, "follow the changed keys of "+source, func(ctx context.Context) error {
		state := in.env.Ledger.State()
		notes, err := ledger.List[keyChanges](state, folder)
		if err == nil && len(notes) > 0 {
			err = in.carryOver(ctx, in.gates[source])
		}
		if err != nil {
			return err
		}
		pause := keyChangeTTL
		for _, note := range notes {
			pause = min(pause, max(time.Second, in.env.Now().Sub(note.Since)))
		}
		resting, stop := context.WithTimeout(ctx, pause)
		defer stop()
		_, _ = in.env.Ledger.Await(resting, func(now *ledger.State) (bool, error) { return now.Version(folder) != state.Version(folder), nil }) // it fails only when the pause is over
		return nil
	})
}

// CarryOver does what it can for the key changes that are acknowledged, or in the source's topic.
func (in *Intake) CarryOver(ctx context.Context, source string) error {
	g := in.gates[source]
	if g.Format != plan.FormatDebezium {
		return nil
	}
	if err := in.Drain(ctx, source); err != nil {
		return err
	}
	return in.carryOver(ctx, g)
}

// carryOver may run in several processes at once: a message that is added twice changes no row.
func (in *Intake) carryOver(ctx context.Context, g *gate) error {
	g.rekeying.mu.Lock()
	defer g.rekeying.mu.Unlock()
	ends, err := in.feed.Ends(ctx, g.Source)
	if err != nil {
		return err
	}
	state, err := in.env.Ledger.Sync(ctx)
	if err != nil {
		return err
	}
	notes, err := ledger.List[keyChanges](state, keyChangesFolder(g.Name))
	if err != nil || len(notes) == 0 || slices.Equal(ends, g.rekeying.triedAt) {
		return err
	}
	// A row may take its values from an earlier change of key.
	names := slices.SortedFunc(maps.Keys(notes), func(a, b string) int { return slices.Compare(notes[a].Positions, notes[b].Positions) })
	for len(names) > 0 {
		some := map[string]*keyChanges{}
		for n := 0; n < keyChangesAtOnce && len(names) > 0; names = names[1:] {
			some[names[0]], n = notes[names[0]], n+len(notes[names[0]].Positions)
		}
		if err := in.settleNotes(ctx, g, some); err != nil {
			return err
		}
	}
	g.rekeying.triedAt = ends
	return nil
}

// settleNotes adds the messages that it can make, and takes their positions off the notes, in one commit.
func (in *Intake) settleNotes(ctx context.Context, g *gate, notes map[string]*keyChanges) error {
	var positions []string
	for _, note := range notes {
		positions = append(positions, note.Positions...)
	}
	revisions, err := catalog.Newest(in.env.Ledger.State())
	if err != nil {
		return err
	}
	messages, done, err := rekey.Carry(ctx, in.feed, g.Source, revisions.Of(g.Name).Revision, positions)
	if err != nil {
		return err
	}
	p := in.newParcel(g, false, 0)
	if err := p.addEvents(messages); err != nil {
		return err
	}
	for name, note := range notes {
		key, left := keyChangesFolder(g.Name)+"/"+name, slices.DeleteFunc(slices.Clone(note.Positions), func(at string) bool { return done[at] })
		var entry store.Record
		switch {
		case len(left) == 0:
			entry = ledger.Delete(key)
		case in.env.Now().Sub(note.Since) > keyChangeTTL:
			in.env.Logger.Warn("large values stay NULL after a change of key, since the old id's messages never came", "source", g.Name, "rows", len(left))
			entry = ledger.Delete(key)
		case len(left) < len(note.Positions):
			entry = ledger.Put(key, keyChanges{Since: note.Since, Positions: left})
		default:
			continue
		}
		p.push(entry)
	}
	if len(p.records) == 0 {
		return nil
	}
	err = g.journals[g.openJournal()].Update(ctx, func(tx *journal.Txn) error {
		p.commit(tx)
		return nil
	})
	if err == nil {
		in.metrics.count(p)
	}
	return err
}

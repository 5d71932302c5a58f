package intake

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/tideline-data/tideline/ingest/internal/journal"
)

// The partitions of a user's topic are dealt into lanes, which the processes divide. A process reads all
// its lanes together, so that it can merge them by time, under one lease.
//
// The inbox journal has each lane's cursor and lease. While a lease lasts, how far it has come is in
// an open journal, with its events, so readers do not fence each other. Whoever wants one of its lanes
// first ends it there, which its holder cannot miss, and then copies that cursor back.
const lanes = journals - firstOpenJournal

var errLeaseEnded = errors.New("another process has taken over")

// cursors has one for each lane, of which only the offsets of that lane's partitions mean anything.
type cursors [lanes]cursor

type lease struct {
	Journal int    `json:"journal"`
	Token   string `json:"token"`
}

func (l lease) key() string { return "p" + l.Token }

// leaseState is under a lease's key, from before the inbox journal names it until it no longer does.
type leaseState struct {
	Cursor *cursor `json:"cursor,omitempty"`
	Ended  bool    `json:"ended,omitempty"`
}

type laneTable struct {
	Cursors cursors      `json:"cursors"`
	Leases  [lanes]lease `json:"leases"`
}

func (g *gate) lanesKey() string { return "L" + g.Topic }

func (g *gate) laneTable(tx *journal.Txn) (t laneTable, err error) {
	stored, err := journal.GetJSON[laneTable](tx, g.lanesKey())
	if stored != nil {
		return *stored, nil
	} else if err != nil {
		return t, err
	}
	offsets, err := journal.GetJSON[[]int64](tx, "i"+g.Topic) // as the first release kept them
	for lane := 0; offsets != nil && lane < lanes; lane++ {
		t.Cursors[lane].Offsets = *offsets
	}
	return t, err
}

func (g *gate) viewLanes(ctx context.Context) (t laneTable, err error) {
	err = g.journals[inboxJournal].View(ctx, func(tx *journal.Txn) (err error) {
		t, err = g.laneTable(tx)
		return err
	})
	return t, err
}

func (g *gate) editLanes(ctx context.Context, edit func(*laneTable) error) error {
	return g.journals[inboxJournal].Update(ctx, func(tx *journal.Txn) error {
		t, err := g.laneTable(tx)
		if err == nil {
			err = edit(&t)
		}
		journal.PutJSON(tx, g.lanesKey(), t, 0)
		return err
	})
}

// settle moves the lanes of a lease to where it has come, and leaves them without it.
func (t *laneTable) settle(l lease, state *leaseState) {
	for lane := range lanes {
		if t.Leases[lane] != l {
			continue
		}
		if t.Leases[lane] = (lease{}); state != nil && state.Cursor != nil {
			t.Cursors[lane] = *state.Cursor
		}
	}
}

// viewCursors returns how far the topic has been taken in or, while lanes change hands, less.
func (g *gate) viewCursors(ctx context.Context) (cursors, error) {
	t, err := g.viewLanes(ctx)
	for lane := 0; err == nil && lane < lanes; lane++ {
		if l := t.Leases[lane]; l.Token != "" {
			err = g.journals[l.Journal].View(ctx, func(tx *journal.Txn) error {
				state, err := journal.GetJSON[leaseState](tx, l.key())
				t.settle(l, state)
				return err
			})
		}
	}
	return t.Cursors, err
}

// endLeases ends those that have any of some lanes.
func (g *gate) endLeases(ctx context.Context, of []int) error {
	t, err := g.viewLanes(ctx)
	for _, lane := range of {
		if l := t.Leases[lane]; l.Token != "" && err == nil {
			t.settle(l, nil)
			err = g.endLease(ctx, l)
		}
	}
	return err
}

func (g *gate) endLease(ctx context.Context, l lease) error {
	var state *leaseState
	err := g.journals[l.Journal].Update(ctx, func(tx *journal.Txn) (err error) {
		ended := leaseState{Ended: true}
		if state, err = journal.GetJSON[leaseState](tx, l.key()); state != nil {
			ended.Cursor = state.Cursor
		}
		journal.PutJSON(tx, l.key(), ended, 0) // even if it seems gone, since only a commit shows that tx was up to date
		return err
	})
	if err == nil {
		err = g.editLanes(ctx, func(t *laneTable) error { t.settle(l, state); return nil })
	}
	if err != nil {
		return err
	}
	return g.forgetLease(ctx, l)
}

func (g *gate) forgetLease(ctx context.Context, l lease) error {
	return g.journals[l.Journal].Update(ctx, func(tx *journal.Txn) error { tx.Put(l.key(), nil, 0); return nil })
}

// takeLanes returns a lease on some lanes, and the cursors from which it goes on.
func (g *gate) takeLanes(ctx context.Context, own []int) (l lease, at cursors, err error) {
	l = lease{Journal: firstOpenJournal + own[0], Token: rand.Text()}
	if err := g.endLeases(ctx, own); err != nil {
		return l, at, err
	}
	err = g.journals[l.Journal].Update(ctx, func(tx *journal.Txn) error { journal.PutJSON(tx, l.key(), leaseState{}, 0); return nil })
	if err != nil {
		return l, at, err
	}
	err = g.editLanes(ctx, func(t *laneTable) error {
		if slices.ContainsFunc(own, func(lane int) bool { return t.Leases[lane].Token != "" }) {
			return errLeaseEnded
		}
		for _, lane := range own {
			t.Leases[lane] = l
		}
		at = t.Cursors
		return nil
	})
	if errors.Is(err, errLeaseEnded) {
		err = errors.Join(err, g.forgetLease(ctx, l))
	}
	return l, at, err
}

// check fails if the lease has been ended.
func (l lease) check(tx *journal.Txn) error {
	state, err := journal.GetJSON[leaseState](tx, l.key())
	if err == nil && (state == nil || state.Ended) {
		return errLeaseEnded
	}
	return err
}

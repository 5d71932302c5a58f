package audit

import (
	"context"
	"errors"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	inspectEvery = 10 * time.Second
	pruneEvery   = 5 * time.Minute
	settlePause  = 100 * time.Millisecond

	lossFolder = "warehouse"
	lossKey    = lossFolder + "/loss"
	repairHint = "it is being filled again from the lake, and tideline wait returns when that is done"
)

// loss records that the warehouse with an identity must be discarded.
type loss struct {
	Identity string `json:"identity"`
	Reason   string `json:"reason"`
}

// Run inspects the warehouse, and discards one that has lost rows, until ctx is done.
// Of all the processes that call it, one at a time does the work.
func (w *Warehouse) Run(ctx context.Context) error {
	retry.Forever(ctx, w.logger, "take part in checking the warehouse", func(ctx context.Context) error {
		return w.log.Share(ctx, "warehouse-audit", 1, func(ctx context.Context, _ int) {
			pruned := time.Now()
			retry.Forever(ctx, w.logger, "check the warehouse", func(ctx context.Context) error {
				if time.Since(pruned) >= pruneEvery {
					pruned = time.Now()
					return w.prune(ctx)
				}
				return w.round(ctx)
			})
		})
	})
	return nil
}

func (w *Warehouse) round(ctx context.Context) error {
	seen := w.ledger.State().Version(lossFolder)
	found, err := w.inspect(ctx)
	if err != nil {
		return err
	}
	if found != nil {
		w.logger.Error("the warehouse has lost rows; it is emptied, and filled again from the lake", "reason", found.Reason)
		return w.Discard(ctx, found.Identity)
	}
	pause, stop := context.WithTimeout(ctx, inspectEvery)
	defer stop()
	_, _ = w.ledger.Await(pause, func(state *ledger.State) (bool, error) { return state.Version(lossFolder) != seen, nil }) // it fails only when the pause is over
	return nil
}

// Settle returns once the warehouse lacks no rows that the catalog names under its identity.
func (w *Warehouse) Settle(ctx context.Context) error {
	for {
		if found, err := w.inspect(ctx); found == nil {
			return err
		}
		if !retry.Sleep(ctx, settlePause) {
			return ctx.Err()
		}
	}
}

// Problem says why the live release cannot answer from the warehouse, or returns "".
func (w *Warehouse) Problem(ctx context.Context) (string, error) {
	identity, err := w.Identity(ctx)
	if err != nil {
		return "", err
	}
	state := w.ledger.State()
	d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
	if d == nil {
		return "", err
	}
	found, err := ledger.Get[loss](state, lossKey)
	switch {
	case found != nil && found.Identity == d.Live.Warehouse:
		return "the warehouse has lost rows (" + found.Reason + "); queries fail until speed and batch have filled it again", nil
	case identity != d.Live.Warehouse:
		return "the warehouse has lost its contents; queries fail until speed and batch have filled it again", nil
	}
	return "", err
}

// inspect returns what the warehouse has lost, if anything, and records that.
func (w *Warehouse) inspect(ctx context.Context) (*loss, error) {
	identity, err := w.Identity(ctx)
	if err != nil {
		return nil, err
	}
	state := w.ledger.State()
	if found, err := ledger.Get[loss](state, lossKey); err != nil || found != nil && found.Identity == identity {
		return found, err
	}
	tables, err := named(state, identity)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(tables)) {
		reason, err := w.findLoss(ctx, state, id, tables[id])
		if errors.Is(err, store.ErrDamaged) {
			reason = err.Error()
		} else if err != nil {
			return nil, err
		}
		if reason != "" {
			return &loss{identity, reason}, w.condemn(ctx, identity, reason)
		}
	}
	return nil, nil
}

func (w *Warehouse) condemn(ctx context.Context, identity, reason string) error {
	if found, err := ledger.Get[loss](w.ledger.State(), lossKey); err != nil || found != nil && found.Identity == identity {
		return err
	}
	return w.ledger.Write(ctx, ledger.Put(lossKey, loss{identity, reason}))
}

// named returns, by Layout.ID, the segments that the catalog has in the warehouse with an identity.
func named(state *ledger.State, identity string) (map[string][]store.Segment, error) {
	d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
	if d == nil {
		return nil, err
	}
	tables := map[string][]store.Segment{}
	for _, release := range []*catalog.Release{&d.Live, d.Next} {
		if release == nil || release.Warehouse != identity {
			continue
		}
		view := catalog.View{State: state, Deployment: &catalog.Deployment{Live: *release, Jobs: d.Jobs}}
		for _, t := range release.Plan.Stored() {
			speed, err := view.AllSpeed(t)
			if err != nil {
				return nil, err
			}
			tables[t.Layout.ID] = append(tables[t.Layout.ID], speed.Segments...)
		}
	}
	published, err := ledger.List[catalog.Publication](state, catalog.Publications)
	for _, p := range published {
		for id, part := range p.Tables {
			for _, kept := range []*catalog.Published{&part, part.Previous} {
				if _, inUse := tables[id]; inUse && kept != nil && kept.Warehouse == identity && !kept.Expired {
					tables[id] = append(tables[id], store.Segment{Run: kept.Run, Days: calendar.Days{From: p.Day, To: p.Day + 1}, ToSeq: math.MaxInt64})
				}
			}
		}
	}
	return tables, err
}

// prune removes the tallies of the cells that have no rows and that the catalog does not name.
func (w *Warehouse) prune(ctx context.Context) error {
	before := w.ledger.State()
	contents, err := w.Contents(ctx)
	if err != nil {
		return w.noticeDamage(ctx, err)
	}
	state, err := w.ledger.Sync(ctx)
	if err != nil {
		return err
	}
	d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
	if d == nil || d.Next != nil {
		return err
	}
	tables, err := named(state, d.Live.Warehouse)
	if err != nil {
		return err
	}
	spans := map[string]daySpans{}
	for id, segments := range tables {
		spans[id] = spansOf(segments)
	}
	var spent []store.Record
	for _, key := range slices.Sorted(slices.Values(before.Keys(talliesFolder))) { // inserts go before their deletes
		t, err := ledger.Get[tally](before, key)
		if err != nil {
			return err
		}
		id := path.Base(path.Dir(key))
		if _, stored := slices.BinarySearch(contents[id][t.Run], t.Day); !stored && !spans[id].has(t.cell) {
			spent = append(spent, ledger.Delete(key))
		}
	}
	if len(spent) == 0 {
		return nil
	}
	return w.ledger.Write(ctx, spent...)
}

// Package audit keeps a warehouse that has lost rows from answering, and has it filled again.
//
// The catalog says which rows count, but a warehouse that was rolled back, truncated or
// robbed of a part has fewer, and says nothing. So every insert and delete is tallied in the
// ledger, by table, run and day, and every scan ends by comparing the tallies of what it
// read with what is stored. An insert is tallied after it is stored and before the catalog
// can name it, and a delete before it is done, so a sound warehouse never has fewer rows
// than its tallies.
//
// A warehouse that has is discarded whole. That gives it a new identity, upon which both
// layers compute their rows again. Mending single days lost to this: the speed layer can
// only start from the first event, and a store that has lost some rows earns no trust.
package audit

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Warehouse is a store.Warehouse under audit. It is safe for concurrent use.
type Warehouse struct {
	store.Warehouse
	log    store.Log
	ledger *ledger.Ledger
	logger *slog.Logger
	books  sync.Map // a *book for each Layout.ID
}

// New puts the warehouse among stores under audit.
func New(stores store.Stores, l *ledger.Ledger, logger *slog.Logger) *Warehouse {
	return &Warehouse{Warehouse: stores.Warehouse, log: stores.Log, ledger: l, logger: logger}
}

// Port returns w as the layers use it: a store.Viewer too, if the adapter is one.
func (w *Warehouse) Port() store.Warehouse {
	if viewer, ok := w.Warehouse.(store.Viewer); ok {
		return struct {
			*Warehouse
			store.Viewer
		}{w, viewer}
	}
	return w
}

// Insert implements store.Warehouse.
func (w *Warehouse) Insert(ctx context.Context, layout *plan.Layout, run store.Run, rows []store.Rows) error {
	turn := &w.book(layout.ID).turn
	turn.RLock()
	defer turn.RUnlock()
	if err := w.Warehouse.Insert(ctx, layout, run, rows); err != nil {
		return w.noticeDamage(ctx, err)
	}
	inserted := store.Counts{}
	for _, r := range rows {
		if r.Batch.Len() > 0 {
			inserted.Add(run, r.Day, int64(r.Batch.Len()))
		}
	}
	return w.Tally(ctx, layout.ID, inserted)
}

// Tallier is a warehouse that must be told of the rows that are inserted past it.
type Tallier interface {
	Tally(ctx context.Context, id string, inserted store.Counts) error
}

// Tally implements Tallier.
func (w *Warehouse) Tally(ctx context.Context, id string, inserted store.Counts) error {
	return w.amend(ctx, id, inserted, func(t *tally, rows int64) { t.Inserted += rows })
}

// Delete implements store.Warehouse.
func (w *Warehouse) Delete(ctx context.Context, id string, segments []store.Segment) error {
	turn := &w.book(id).turn
	turn.Lock()
	defer turn.Unlock()
	doomed, err := w.CountIn(ctx, id, segments)
	if diag.KindOf(err) == diag.NotFound {
		return nil
	} else if err != nil {
		return w.noticeDamage(ctx, err)
	}
	if _, err := w.ledger.Sync(ctx); err != nil { // another process may have written the run
		return err
	}
	// Rows that were never tallied, and a delete that is repeated, must not hide the loss of later ones.
	if err := w.amend(ctx, id, doomed, func(t *tally, rows int64) { t.Deleted = min(t.Deleted+rows, t.Inserted) }); err != nil {
		return err
	}
	return w.Warehouse.Delete(ctx, id, segments)
}

// Scan implements store.Warehouse. It checks afterwards, which also catches a loss during the scan.
func (w *Warehouse) Scan(ctx context.Context, scan store.Scan, emit func(*column.Batch) error) error {
	err := w.Warehouse.Scan(ctx, scan, emit)
	if err != nil && diag.KindOf(err) != diag.NotFound {
		return w.noticeDamage(ctx, err)
	}
	if err := w.checkNotRevoked(scan); err != nil {
		return err
	}
	loss, failure := w.findLoss(ctx, w.ledger.State(), scan.Layout.ID, scan.Segments)
	switch {
	case failure != nil:
		return w.noticeDamage(ctx, failure)
	case loss == "":
		return err
	}
	if _, err := w.inspect(ctx); err != nil && ctx.Err() == nil {
		w.logger.Warn("cannot check the warehouse", "error", err)
	}
	return diag.New(diag.Unavailable, "the warehouse has lost rows: %s", loss).WithHint(repairHint)
}

// noticeDamage returns err, and has the warehouse discarded if that tells of damaged files.
func (w *Warehouse) noticeDamage(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrDamaged) {
		return err
	}
	identity, failure := w.Identity(ctx)
	if failure == nil {
		failure = w.condemn(ctx, identity, err.Error())
	}
	return errors.Join(diag.New(diag.Unavailable, "%w", err).WithHint(repairHint), failure)
}

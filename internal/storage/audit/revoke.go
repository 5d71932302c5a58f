package audit

import (
	"context"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	// revokedKey has, by Layout.ID, the segments that were last revoked.
	revokedKey = "revoked/rows"
	// mirrorPause lets a Viewer's views follow the catalog.
	mirrorPause = 3 * time.Second
)

// Revoke deletes rows that the catalog has stopped naming, by Layout.ID, without the usual wait for
// the queries that began before. Those fail instead.
func (w *Warehouse) Revoke(ctx context.Context, rows map[string][]store.Segment) error {
	if len(rows) == 0 {
		return nil
	}
	if err := w.ledger.Write(ctx, ledger.Put(revokedKey, rows)); err != nil {
		return err
	}
	if _, viewed := w.Warehouse.(store.Viewer); viewed && !retry.Sleep(ctx, mirrorPause) {
		return ctx.Err()
	}
	for id, segments := range rows {
		if err := w.Delete(ctx, id, segments); err != nil {
			return err
		}
	}
	return nil
}

func (w *Warehouse) checkNotRevoked(scan store.Scan) error {
	revoked, err := ledger.Get[map[string][]store.Segment](w.ledger.State(), revokedKey)
	if revoked == nil {
		return err
	}
	byRun := map[store.Run][]store.Segment{}
	for _, s := range scan.Segments {
		byRun[s.Run] = append(byRun[s.Run], s)
	}
	for _, gone := range (*revoked)[scan.Layout.ID] {
		if slices.ContainsFunc(byRun[gone.Run], func(read store.Segment) bool { return overlap(read, gone) }) {
			return diag.New(diag.Unavailable, "an erasure has replaced rows that the query was reading").WithHint("ask again")
		}
	}
	return nil
}

func overlap(a, b store.Segment) bool {
	return a.Days.From < b.Days.To && b.Days.From < a.Days.To && max(a.FromSeq, b.FromSeq) < min(a.ToSeq, b.ToSeq)
}

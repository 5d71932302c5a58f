package erasure

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// folder is the ledger folder with the Record of each erasure.
const folder = "erasures"

// failureLimit is how long a step may fail before nothing waits for it any more.
const failureLimit = 45 * time.Second

// Request asks for the rows that have any of some values to be erased.
type Request struct {
	// Values is by column.
	Values map[string][]string `json:"values"`
	// All allows values that every row has.
	All    bool `json:"all,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
	// Background asks for the reply as soon as the erasure is sure to be made.
	Background bool `json:"background,omitempty"`
}

// The states of an erasure.
const (
	Running = "running"
	Done    = "done"
)

// Record is all that is kept of an erasure. It holds none of the values.
type Record struct {
	ID      string   `json:"id,omitempty"`
	Columns []string `json:"columns"`
	// Values counts them.
	Values int       `json:"values"`
	At     time.Time `json:"at"`
	DryRun bool      `json:"dry_run"`
	// Rows and Rejects add up Tables, which are as found when it was asked for.
	Rows    int64   `json:"rows"`
	Rejects int64   `json:"rejects"`
	Tables  []Found `json:"tables"`
	// Unreachable lists the places that may still have copies.
	Unreachable []string `json:"unreachable"`

	// Status is empty in a dry run.
	Status string `json:"status,omitempty"`
	// Step counts those of Steps that are done, and Doing describes the next.
	Step     int          `json:"step"`
	Steps    int          `json:"steps"`
	Doing    string       `json:"doing,omitempty"`
	Failure  *api.Problem `json:"failure,omitempty"`
	FailedAt time.Time    `json:"failed_at,omitzero"`
	Finished time.Time    `json:"finished_at,omitzero"`
}

// Found is what a source or a dimension has of the values.
type Found struct {
	Name string `json:"name"`
	// Rows match, of the Total. A dimension's are added up over its Snapshots.
	Rows      int64          `json:"rows"`
	Total     int64          `json:"total"`
	Days      []calendar.Day `json:"days,omitempty"`
	Snapshots int            `json:"snapshots,omitempty"`
	Rejects   int64          `json:"rejects,omitempty"`
	// Replayed is set for a dimension whose models are computed again, since events that stay may have met the rows.
	Replayed bool `json:"replayed,omitempty"`
}

// Records lists erasures, oldest first.
type Records struct {
	Erasures []Record `json:"erasures"`
}

// Guard refuses values that every row with their columns has, unless that is allowed.
func (r Record) Guard(allowed bool) error {
	if allowed || r.Rows < 2 || slices.ContainsFunc(r.Tables, func(f Found) bool { return f.Rows < f.Total }) {
		return nil
	}
	return diag.New(diag.Conflict, "all %d rows match, so nothing was erased", r.Rows).
		WithHint(`check the values; if every row is to go, add --all, or "all": true to the request`)
}

func (r Record) entry() store.Record { return ledger.Put(folder+"/"+r.ID, r) }

func list(state *ledger.State) ([]Record, error) {
	byID, err := ledger.List[Record](state, folder)
	records := []Record{}
	for r := range maps.Values(byID) {
		records = append(records, *r)
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return records, err
}

func unfinished(state *ledger.State) ([]Record, error) {
	records, err := list(state)
	return slices.DeleteFunc(records, func(r Record) bool { return r.Status == Done }), err
}

// List returns the record of every erasure.
func (e *Eraser) List(ctx context.Context) (Records, error) {
	state, err := e.Env.Ledger.Sync(ctx)
	if err != nil {
		return Records{}, err
	}
	records, err := list(state)
	return Records{records}, err
}

// Find returns the record of one.
func (e *Eraser) Find(ctx context.Context, id string) (Record, error) {
	all, err := e.List(ctx)
	if at := slices.IndexFunc(all.Erasures, func(r Record) bool { return r.ID == id }); at >= 0 {
		return all.Erasures[at], nil
	}
	if err == nil {
		err = diag.New(diag.NotFound, "there is no erasure %q", id)
	}
	return Record{}, err
}

// Wait returns once the erasures so far are done, or when one keeps failing.
func (e *Eraser) Wait(ctx context.Context) error {
	state, err := e.Env.Ledger.Sync(ctx)
	if err != nil {
		return err
	}
	awaited, err := unfinished(state)
	for i := 0; err == nil && i < len(awaited); i++ {
		var watch Watch
		_, err = e.Env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
			r, err := ledger.Get[Record](state, folder+"/"+awaited[i].ID)
			if r == nil {
				return true, err
			}
			return r.Status == Done, watch.See(*r)
		})
	}
	return err
}

// Watch follows the record of one erasure.
type Watch struct {
	// last is the record as last seen, and failing is when its step was first seen to fail.
	last    *Record
	failing time.Time
}

// See fails once one step has been seen to fail for a good while.
func (w *Watch) See(r Record) error {
	last := w.last
	switch w.last = &r; {
	case r.Failure == nil || last == nil || last.Step != r.Step:
		w.failing = time.Time{}
	case last.FailedAt.Equal(r.FailedAt):
	case w.failing.IsZero():
		w.failing = r.FailedAt
	case r.FailedAt.Sub(w.failing) > failureLimit:
		return diag.New(diag.Unavailable, "erasure %s keeps failing at %s: %s", r.ID, r.Doing, r.Failure.Message).
			WithHint("the server goes on trying; tideline wait returns when it is done")
	}
	return nil
}

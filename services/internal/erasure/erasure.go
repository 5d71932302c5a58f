// Package erasure takes a person's rows out of every store, so that no file holds their bytes.
//
// The rows leave the lake and the models as in any removal, which leaves them beside the retractions that
// cancel them. All rows that cancel, whoever they stem from, are then freed: nobody can tell which state or
// distinct set holds a value, or something made from one.
//
// An erasure is a list of steps that may each be repeated, with its place in the ledger, so any process
// can go on after a crash. The values wait in a lake file, which goes as soon as no step needs them.
package erasure

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/batchlayer"
	"github.com/tideline-data/tideline/dim"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/audit"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/speed"
)

// ordersFolder is the lake's folder with the order of each erasure that still needs its values.
const ordersFolder = "_erasures"

// Eraser makes erasures with the layers of one process. It is safe for concurrent use.
type Eraser struct {
	Env        platform.Env
	Ingest     *ingest.Service
	Dimensions *dim.Store
	Speed      *speed.Service
	Batch      *batchlayer.Service
	Warehouse  *audit.Warehouse
	// Declared gives every source that may have stored data.
	Declared func() (*plan.Project, error)
	// Settle returns once the removals so far are in every table and answer.
	Settle  func(context.Context) error
	Servers Servers
}

// order is an erasure as it was asked for.
type order struct {
	Record Record              `json:"record"`
	Values map[string][]string `json:"values"`
}

// Begin finds what a request would erase. Unless that is a dry run, the erasure is then sure to be made.
func (e *Eraser) Begin(ctx context.Context, request Request) (Record, error) {
	r, err := e.survey(ctx, request.Values)
	if r.DryRun = request.DryRun; err != nil || r.DryRun {
		return r, err
	}
	if err := r.Guard(request.All); err != nil {
		return r, err
	}
	r.ID, r.Status, r.Doing = strings.ToLower(rand.Text()[:10]), Running, "waiting for a process with the speed or the batch role"
	data, err := json.Marshal(order{Record: r, Values: request.Values})
	if err != nil {
		return r, err
	}
	ctx = context.WithoutCancel(ctx)
	if err = e.Env.Lake.Create(ctx, ordersFolder+"/"+r.ID, data); err == nil {
		err = e.Env.Ledger.Write(ctx, r.entry())
	}
	if err != nil {
		return r, diag.New(diag.KindOf(err), "cannot record the erasure, which may yet be made: %w", err).WithHint("ask again")
	}
	return r, nil
}

// readOrder returns nil for an erasure that is past the steps that need one.
func (e *Eraser) readOrder(ctx context.Context, id string) (*order, error) {
	data, err := e.Env.Lake.Read(ctx, ordersFolder+"/"+id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	o := new(order)
	if json.Unmarshal(data, o) != nil { // whose error may quote a value
		return nil, diag.New(diag.Corrupt, "lake file %s/%s is damaged", ordersFolder, id).WithHint("delete it, and ask for the erasure again")
	}
	return o, nil
}

// adoptOrders records the erasures whose process died between their order and their record.
func (e *Eraser) adoptOrders(ctx context.Context) error {
	ids, err := e.Env.Lake.List(ctx, ordersFolder)
	for i := 0; err == nil && i < len(ids); i++ {
		if _, err = e.Find(ctx, ids[i]); diag.KindOf(err) != diag.NotFound {
			continue
		}
		var o *order
		if o, err = e.readOrder(ctx, ids[i]); o != nil {
			err = e.Env.Ledger.Write(ctx, o.Record.entry())
		}
	}
	return err
}

// Run makes the erasures that are asked for, until ctx is done. Of the processes that call it, one at a time does the work.
func (e *Eraser) Run(ctx context.Context) {
	retry.Forever(ctx, e.Env.Logger, "look for erasures", func(ctx context.Context) error {
		if err := e.adoptOrders(ctx); err != nil {
			return err
		}
		retry.Succeeded(ctx)
		if err := e.awaitWork(ctx, true); err != nil {
			return err
		}
		sharing, stop := context.WithCancel(ctx)
		defer stop()
		shared := make(chan error, 1)
		go func() {
			defer stop()
			shared <- e.Env.Log.Share(sharing, "erasures", 1, func(ctx context.Context, _ int) {
				retry.Forever(ctx, e.Env.Logger, "erase", e.takeStep)
			})
		}()
		err := e.awaitWork(sharing, false)
		stop()
		if failure := <-shared; err != nil {
			return errors.Join(failure, err)
		}
		return nil
	})
}

// awaitWork waits until there are unfinished erasures, or until there are none.
func (e *Eraser) awaitWork(ctx context.Context, some bool) error {
	seen := int64(-1)
	_, err := e.Env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
		if state.Version(folder) == seen {
			return false, nil
		}
		seen = state.Version(folder)
		records, err := unfinished(state)
		return len(records) > 0 == some, err
	})
	return err
}

// PurgeOwnCache empties the cache now, and at each step of an erasure, until ctx is done.
// It is for a cache that other processes cannot reach.
func (e *Eraser) PurgeOwnCache(ctx context.Context) {
	var purged int64
	retry.Forever(ctx, e.Env.Logger, "empty the cache after an erasure", func(ctx context.Context) error {
		state, err := e.Env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) { return catalog.Erased(state) > purged, nil })
		if err == nil {
			err = e.Env.Cache.Purge(ctx)
		}
		if err == nil {
			purged = catalog.Erased(state)
		}
		return err
	})
}

// holder is a source, and the service that has it.
type holder struct {
	*plan.Source
	ingest *ingest.Service
}

// withSources calls use with every source that may have stored data. Those that the project no longer declares are opened for the while.
func (e *Eraser) withSources(ctx context.Context, use func([]holder) error) error {
	declared, err := e.Declared()
	if err != nil {
		return err
	}
	var all []holder
	for _, s := range e.Env.Project.Sources {
		all = append(all, holder{s, e.Ingest})
	}
	former := slices.DeleteFunc(declared.Sources, func(s *plan.Source) bool { return e.Env.Project.Source(s.Name) != nil })
	if len(former) == 0 {
		return use(all)
	}
	return ingest.WithFormer(ctx, e.Env, former, func(service *ingest.Service) error {
		for _, s := range former {
			all = append(all, holder{s, service})
		}
		return use(all)
	})
}

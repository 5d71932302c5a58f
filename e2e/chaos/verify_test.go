//go:build chaos

package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/models/examples/traffic"
)

// verify ends the load and compares both layers with the acknowledged events.
func (r *run) verify(batch *harness.Server) {
	r.awaitProgress()
	r.stopLoad()
	require.NoError(r.t, r.failure())
	r.front.Run("advance", (r.load.end() + 1).String())
	for source, events := range r.load.late {
		require.NoError(r.t, r.load.send(r.t.Context(), source, events))
	}
	r.load.note(r.load.acknowledged, traffic.Payments, r.strays)
	all := r.load.read(r.load.acknowledged)
	r.front.Run("wait")
	for query, want := range all.tables() { // while the late events are corrections
		r.same("merged "+query, want, r.front.Query(query+"&limit=1000000").Lines())
	}
	batch.Run("batch", "--from", r.load.first.String(), "--to", r.load.end().String())
	r.front.Run("wait")
	for query, want := range all.tables() {
		for _, layer := range []string{"speed", "batch"} {
			r.same(layer+" "+query, want, r.front.Query(query+"&limit=1000000&layer="+layer).Lines())
		}
	}
	require.NoError(r.t, r.failure())
	r.t.Logf("compared %d orders, %d payments and %d views", len(all[traffic.Orders]), len(all[traffic.Payments]), len(all[traffic.Views]))
}

// same compares two multisets, and shows a few of their differences.
func (r *run) same(what string, want, got []string) {
	require.NotEmpty(r.t, want, what)
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var wrong []string
	for line, n := range surplus {
		if n != 0 {
			wrong = append(wrong, fmt.Sprintf("%s (%+d)", line, n))
		}
	}
	if slices.Sort(wrong); len(wrong) > 0 {
		r.t.Errorf("%s has %d rows for %d, and %d differ: %q", what, len(got), len(want), len(wrong), wrong[:min(len(wrong), 6)])
	}
}

// verifyLake reads the Parquet files themselves. They keep the copies that the
// layers drop by id, so it is here that a request taken twice shows.
func (r *run) verifyLake(options infra.Options) {
	stores, err := infra.Open(r.t.Context(), options)
	require.NoError(r.t, err)
	defer func() { require.NoError(r.t, stores.Close()) }()
	for source, events := range r.load.read(r.load.acknowledged) {
		var archived []event
		for _, f := range r.lakeFiles(stores.Lake, source) {
			if f.Staged == "" {
				archived = append(archived, r.readFile(stores.Lake, f.Name)...)
			}
		}
		r.same("the lake's "+source, ids(events), ids(archived))
	}
}

type lakeFile struct{ Name, Staged string }

// lakeFiles lists the files that count, in the way that docs/reference/ingest.md gives.
func (r *run) lakeFiles(lake store.Lake, source string) []lakeFile {
	type mark struct{ Offset int64 }
	type listing struct {
		To    mark
		Marks []mark
		Files []lakeFile
	}
	read := func(name string) (l listing, found bool) {
		data, err := lake.Read(r.t.Context(), name)
		if errors.Is(err, fs.ErrNotExist) {
			return l, false
		}
		require.NoError(r.t, err)
		require.NoError(r.t, json.Unmarshal(data, &l))
		return l, true
	}
	index := listing{Marks: make([]mark, 4)}
	names, err := lake.List(r.t.Context(), source+"/_index")
	require.NoError(r.t, err)
	if len(names) > 0 {
		index, _ = read(source + "/_index/" + slices.Max(names))
	}
	for partition, at := range index.Marks {
		for {
			manifest, found := read(fmt.Sprintf("%s/_manifests/%d/%020d.json", source, partition, at.Offset))
			if !found {
				break
			}
			index.Files, at = append(index.Files, manifest.Files...), manifest.To
		}
	}
	return index.Files
}

func (r *run) readFile(lake store.Lake, name string) (events []event) {
	file, err := lake.Open(r.t.Context(), name)
	require.NoError(r.t, err)
	rows, err := parquet.Read[struct {
		Order   int64 `parquet:"order_id,optional"`
		Payment int64 `parquet:"payment_id,optional"`
		View    int64 `parquet:"view_id,optional"`
	}](file, file.Size())
	require.NoError(r.t, errors.Join(err, file.Close()), name)
	for _, row := range rows {
		events = append(events, event{Order: row.Order, Payment: row.Payment, View: row.View})
	}
	return events
}

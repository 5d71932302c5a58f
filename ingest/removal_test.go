package ingest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// loadAs loads a file, staged if it replaces a load, and returns the new load's id.
func (r *rig) loadAs(replaces, content string, accepted int) string {
	r.t.Helper()
	report, err := r.tryLoad(r.t.Context(), ingest.LoadOptions{Files: []string{file(r.t, content)}, Replaces: replaces})
	require.NoError(r.t, err)
	require.EqualValues(r.t, accepted, report.Accepted)
	return *report.Load
}

// unload also does the batch layer's part, which is to say that the tables have the removal.
func (r *rig) unload(id, with string) ingest.Removal {
	r.t.Helper()
	removal, err := r.Unload(r.t.Context(), id, with, false)
	require.NoError(r.t, err)
	require.NoError(r.t, r.env.Ledger.Write(r.t.Context(), ledger.Put(catalog.SettledKey("ods"), removal.Revision)))
	require.NoError(r.t, r.ReleaseRemovals(r.t.Context()))
	return removal
}

func TestAnUnloadedFileLeavesAGapThatALaterLoadFills(t *testing.T) {
	r := salesRig(t)
	r.run()
	first := r.loadAs("", sheet(sales(0, 100)), 100)
	second := r.loadAs("", sheet(sales(0, 150)), 50)
	r.loadAs("", sheet(sales(0, 170)), 20)
	require.EqualValues(t, 50, r.unload(second, "").Rows)
	require.Equal(t, slices.Sorted(slices.Values(append(numbers(0, 100), numbers(150, 170)...))), r.archived("id"))
	require.Len(t, r.stored(), len(r.settle()), "the former files are gone")
	r.unload(first, "")
	r = r.sibling()
	require.Equal(t, "160 accepted, 20 already loaded, 0 rejected, 0 late", r.load(sheet(sales(0, 180))))
	require.Equal(t, numbers(0, 180), r.archived("id"))
	require.Equal(t, "0 accepted, 180 already loaded, 0 rejected, 0 late", r.load(sheet(sales(0, 180))))
}

func TestAnEarlierRemovalDisturbsNoReaderOfACompactedFile(t *testing.T) {
	r := salesRig(t)
	r.run()
	kept := r.loadAs("", sheet(sales(0, 20)), 20)
	r.unload(r.loadAs("", sheet(sales(20, 40)), 20), "")
	r.loadAs("", sheet(sales(40, 60)), 20)
	listed := r.settle()
	r.pass(48 * time.Hour)
	require.NoError(t, r.Compact(t.Context()))
	require.Less(t, len(r.stored()), len(listed))
	require.ElementsMatch(t, append(numbers(0, 20), numbers(40, 60)...), r.scan(listed, "id"))

	r.unload(kept, "")
	err := r.Archive().Scan(t.Context(), source.Request{Source: r.source()}, listed[0], func(source.Events) error { return nil })
	require.ErrorContains(t, err, "rows were removed", "a later one does")
}

func TestStagedRowsAndRejectsCountOnlyOnceTheyReplace(t *testing.T) {
	r := salesRig(t)
	r.run()
	old := r.loadAs("", sheet(sales(0, 30), []string{"old,x,\n"}), 30)
	staged := r.loadAs(old, sheet(sales(0, 20), []string{"new,x,\n", "newer,x,\n"}, sales(40, 45)), 25)
	r.accept(event(99, "03-10 09:00"))
	require.NoError(t, r.Compact(t.Context()))
	require.Equal(t, append(numbers(0, 30), "99"), r.archived("id"))
	require.Equal(t, append(numbers(0, 30), "99"), r.logged("id"))
	require.EqualValues(t, 1, r.rejects().Total)

	_, err := r.Unload(t.Context(), staged, old, false)
	require.Equal(t, diag.Conflict, diag.KindOf(err))
	removal := r.unload(old, staged)
	require.Equal(t, []int64{30, 25}, []int64{removal.Rows, removal.Added})
	require.NoError(t, r.Compact(t.Context()))
	require.Equal(t, slices.Sorted(slices.Values(slices.Concat(numbers(0, 20), numbers(40, 45), []string{"99"}))), r.archived("id"))
	require.EqualValues(t, 2, r.rejects().Total)
	require.EqualValues(t, 2, r.counts().Rejected)
}

func TestASourceTakesOneRemovalAtATime(t *testing.T) {
	r := salesRig(t)
	r.run()
	first, second := r.loadAs("", sheet(sales(0, 5)), 5), r.loadAs("", sheet(sales(10, 15)), 5)
	_, err := r.Unload(t.Context(), first, "", false)
	require.NoError(t, err)
	_, err = r.sibling().Unload(t.Context(), second, "", false)
	require.ErrorIs(t, err, ingest.ErrUnsettled)
	require.Equal(t, numbers(10, 15), r.archived("id"))
}

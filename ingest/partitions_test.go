package ingest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/testenv"
)

func TestACopyGoesWhereItsOriginalWentBeforeARaise(t *testing.T) {
	settle := func(env *platform.Env) {
		require.NoError(t, ingest.SettlePartitions(t.Context(), *env, env.Project.Sources[0]))
	}
	old := newRig(t, project(2, keyed), settle)
	send := func(r *rig, at string) {
		for id := range 50 {
			r.accept(event(id, at))
		}
	}
	send(old, "03-11 11:00")
	raised := old.sibling(under(project(5, keyed)), settle)
	require.True(t, raised.source().Raised)
	split, err := catalog.NewSplit(t.Context(), old.env.Lake, "ods", instant("03-11 13:00"), 5)
	require.NoError(t, err)
	require.NoError(t, old.env.Ledger.Write(t.Context(), split))
	_, err = raised.env.Ledger.Sync(t.Context())
	require.NoError(t, err)

	old.pass(48 * time.Hour)
	send(raised, "03-11 11:00")
	send(raised, "03-11 13:00")
	send(old, "03-11 13:00") // a process with the former files routes alike
	for p := range 5 {
		lines, _ := raised.partition(p, "id", "at")
		require.NotEmpty(t, lines)
		copies := map[string]int{}
		for _, line := range lines {
			copies[strings.TrimSuffix(line, " late")]++
		}
		for line, n := range copies {
			require.Equal(t, 2, n, "%s in partition %d", line, p)
		}
	}

	lowered := project(4, keyed)
	require.Equal(t, diag.Conflict, diag.KindOf(ingest.SettlePartitions(t.Context(), raised.env, lowered.Sources[0])))

	newLog := testenv.New(t, project(5, keyed))
	newLog.Lake = old.env.Lake
	settle(&newLog)
	splits, err := catalog.Splits(newLog.Ledger.State(), "ods")
	require.NoError(t, err)
	require.Len(t, splits, 2, "the lake has them too")
}

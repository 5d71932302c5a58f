package control

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/testenv"
	"github.com/tideline-data/tideline/models"
)

func TestAJobThatIsAlwaysHalfAMinuteBehindTakesOver(t *testing.T) {
	p, err := models.LoadFS(fstest.MapFS{
		"tideline.yaml":      {Data: []byte("name: test\nsources:\n  ods_in: {time: at, partitions: 1, columns: {at: timestamp}}\n")},
		"models/dwd_out.sql": {Data: []byte("SELECT at FROM ods_in")},
	})
	require.NoError(t, err)
	c, now := &controller{Env: Env{Env: testenv.New(t, p)}}, time.Unix(0, 0)
	c.Now = func() time.Time { return now }
	writer, err := c.Log.Writer(t.Context(), "progress")
	require.NoError(t, err)
	defer func() { require.NoError(t, writer.Close()) }()
	show := func(job string, offset int64) {
		progress := catalog.Progress{Tasks: []catalog.TaskProgress{{Sources: map[string]source.Position{"ods_in": {Offset: offset}}}}}
		require.NoError(t, writer.Commit(t.Context(), ledger.Put(catalog.ProgressKey(job), progress)))
	}
	fedBy := func(job string) catalog.Release {
		return catalog.Release{Plan: p, Feeds: map[string]string{"dwd_out": job}}
	}
	view := catalog.View{Deployment: &catalog.Deployment{Live: fedBy("old"), Next: new(fedBy("new")), Jobs: map[string]*catalog.Job{"old": {}, "new": {}}}}

	// An event comes each second.
	var shown int64
	for second := int64(30); second < 300; second++ {
		if now = time.Unix(second, 0); !view.Jobs["old"].Held() {
			shown = second
			show("old", shown)
		}
		show("new", second-30)
		done, _, err := c.overtake(t.Context(), view)
		require.NoError(t, err)
		if done {
			require.GreaterOrEqual(t, second-30, shown, "answers went back")
			return
		}
	}
	t.Fatal("the new job never took over")
}

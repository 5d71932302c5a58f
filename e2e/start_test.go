package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/models/examples"
)

func TestExamplesPassTheirTests(t *testing.T) {
	t.Parallel()
	for _, name := range examples.Names() {
		dir := t.TempDir()
		require.Zero(t, harness.Command(t, nil, "init", dir, "--example", name).Status)
		result := harness.Command(t, nil, "test", dir)
		require.Zero(t, result.Status, "%s%s", result.Stdout, result.Stderr)
		require.Regexp(t, `[1-9] passed, 0 failed`, result.Stdout)
		require.Contains(t, harness.Command(t, nil, "init", dir, "--example", name).Stderr, "exists already")
	}
}

func TestFailingModelTestShowsTheRows(t *testing.T) {
	t.Parallel()
	files := salesProject()
	files["tests/wrong.yaml"] = `given:
  ods_sales:
    - {id: 9007199254740993, at: 2026-03-01 10:00, amount: 3}
expect:
  dwd_large:
    - {id: 9007199254740992}
---
given: {ods_sales: [{id: 1, at: 2026-03-01 10:00, amuont: 3}]}
expect: {dwd_large: []}
`
	result := harness.Command(t, nil, "test", harness.New(t, files).Project)
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stdout, "tests/wrong.yaml:5:3: dwd_large in both layers:\n  - {id: 9007199254740992}\n  + {id: 9007199254740993}")
	require.Contains(t, result.Stdout, "did you mean amount?")
}

func TestCheckPlanNamesWhatWouldBeRebuilt(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, salesProject())
	s.Write(harness.Files{"models/dws_total.sql": "-- Sales a day.\n" + salesProject()["models/dws_total.sql"]})
	require.Equal(t, "No model would be rebuilt.\n", s.Run("check", s.Project, "--plan"))
	s.Write(harness.Files{"models/dwd_large.sql": "SELECT at, id FROM ods_sales WHERE amount > 3"})
	require.Equal(t, "rebuild  dwd_large\n", s.Run("check", s.Project, "--plan"))
}

func TestDemoShowsAWeekOfTheShop(t *testing.T) {
	t.Parallel()
	s := harness.New(t, nil)
	s.Args, s.Env = []string{"demo", "--listen", s.Address}, nil
	s.Start()
	require.Eventually(t, func() bool { return strings.Contains(s.Log(), "The dashboard is at "+s.URL()) }, 5*time.Minute, 100*time.Millisecond)
	require.Len(t, s.Query("ads_top_sellers").Rows, 10)
	require.GreaterOrEqual(t, len(s.Query("dws_category_day?by=day").Rows), 7)
	s.Stop()
}

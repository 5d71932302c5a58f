//go:build stack && yarn

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/models/examples"
)

func TestYARNGivesTheLocalEnginesRows(t *testing.T) {
	mapred := os.Getenv("TIDELINE_MAPRED")
	require.NotEmpty(t, mapred, "TIDELINE_MAPRED is not set: run infra/stack/up yarn and source .stack/env")
	for _, name := range examples.Names() {
		require.Contains(t, exampleFeeds, name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name != "ads" {
				compareEngines(t, name, mapred, 1)
				return
			}
			dir := t.TempDir()
			killed := make(chan error, 1)
			go func() { killed <- killVictim(t, filepath.Join(dir, "victim")) }()
			compareEngines(t, name, stallFirstAttempt(t, dir, mapred, "maps"), 2)
			require.NoError(t, <-killed)
			attempts, err := os.ReadFile(filepath.Join(dir, "attempts"))
			require.NoError(t, err)
			require.Regexp(t, `(?m)^attempt_\w+_1$`, string(attempts), "a task was tried again")
		})
	}
}

func TestYARNLooksUpEachDaysSnapshotInForce(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Files{
		"tideline.yaml": `batch: {schedule: "off"}
dimensions:
  dim_items: {key: item, columns: {item: bigint, category: text}}
sources:
  ods_orders: {time: at, columns: {id: bigint, item: bigint, at: timestamp}}
  ods_payments: {time: at, columns: {id: bigint, at: timestamp}}
`,
		"models/dwd_orders.sql": "SELECT o.at, o.id, i.category FROM ods_orders o JOIN dim_items i USING (item)",
		"models/dwd_paid.sql":   "SELECT p.at, p.id, o.category FROM ods_payments p JOIN dwd_orders o USING (id)",
	})
	s.Flags = []string{"--mapred", os.Getenv("TIDELINE_MAPRED"), "--hadoop-containers", "1", "--batch-memory", "64"}
	s.Start()
	snapshot := func(day int, category string) {
		s.Load("dim_items", "items.csv", "item,category\n0,"+category+"\n", "--day", date(day))
	}
	snapshot(0, "pinned")
	s.Load("ods_orders", "orders.csv", "id,item,at\n1,0,2026-03-04 10:00:00\n2,0,2026-03-05 10:00:00\n3,0,2026-03-06 10:00:00\n")
	s.Load("ods_payments", "payments.csv", "id,at\n1,2026-03-06 11:00:00\n2,2026-03-06 11:00:00\n3,2026-03-06 11:00:00\n")
	s.Run("wait")
	snapshot(1, "too late for the pin")
	snapshot(4, "published")
	snapshot(5, "own")
	s.Run("batch", "--day", date(4))
	publishWith(t, s, "--day", date(5), "--engine", "hadoop")
	s.Expect("dwd_paid?layer=batch&select=id,category", "1 pinned", "2 published", "3 own")
}

func TestYARNStoresRowsOnceAndNotThroughTheServer(t *testing.T) {
	t.Parallel()
	const events = 200_000
	dir := t.TempDir()
	s := harness.New(t, harness.Files{
		"tideline.yaml":     "batch: {schedule: \"off\"}\nsources:\n  ods_in: {time: at, partitions: 1, columns: {at: timestamp, token: text}}",
		"models/dwd_in.sql": "SELECT at, token FROM ods_in",
	})
	s.Flags = []string{"--batch-engine", "hadoop", "--hadoop-containers", "1", "--batch-memory", "64"}
	s.Flags = append(s.Flags, "--mapred", stallFirstAttempt(t, dir, os.Getenv("TIDELINE_MAPRED"), "merges"))
	s.Start()
	file := []byte("at,token\n")
	for range events {
		file = fmt.Appendf(file, "2026-03-01 10:00:00,%s\n", rand.Text())
	}
	s.Load("ods_in", "in.csv", string(file))
	s.Run("wait")

	killed := make(chan error, 1)
	go func() { killed <- killVictim(t, filepath.Join(dir, "victim")) }()
	watching, stop := context.WithCancel(t.Context())
	peak := make(chan int64, 1)
	go func() { peak <- peakBytes(watching, filepath.Join(s.Data, "scratch")) }()
	publishWith(t, s, "--day", "2026-03-01")
	stop()
	require.NoError(t, <-killed)
	require.Less(t, <-peak, int64(len(file)/1000))
	require.Len(t, s.Query("dwd_in?layer=batch&limit=1000000").Rows, events)

	before, err := os.ReadFile(filepath.Join(dir, "attempts"))
	require.NoError(t, err)
	reconcile := exec.CommandContext(t.Context(), harness.Binary, "reconcile", "--url", s.URL(), "--day", "2026-03-01")
	s.Send("ods_in", `{"at": "2026-03-01 11:00:00", "token": "late"}`)
	printed, err := reconcile.CombinedOutput()
	require.NoError(t, err, string(printed))
	after, err := os.ReadFile(filepath.Join(dir, "attempts"))
	require.NoError(t, err)
	require.Greater(t, len(after), len(before), "reconciliation ran tasks")
}

// peakBytes returns the most that a folder's files were seen to hold.
func peakBytes(ctx context.Context, dir string) (peak int64) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		var size int64
		_ = filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error { // files come and go
			if err == nil && !info.IsDir() {
				size += info.Size()
			}
			return nil
		})
		peak = max(peak, size)
	}
	return peak
}

// stallFirstAttempt returns a mapred under which the first task of a kind to finish its work
// writes its process id to dir/victim and waits. Its spills are in HDFS by then, and
// its results printed: the worst moment to die.
func stallFirstAttempt(t *testing.T, dir, mapred, kind string) string {
	task := script(t, dir, "task", fmt.Sprintf(`echo "$mapreduce_task_attempt_id" >>%[1]q/attempts
"$@" || exit
grep -q '"%[2]s":' stage.json && mkdir %[1]q/chosen 2>/dev/null || exit 0
echo $$ >%[1]q/victim.part && mv %[1]q/victim.part %[1]q/victim
exec sleep 120`, dir, kind))
	return script(t, dir, "mapred", fmt.Sprintf(`exec %q "${@:1:$#-1}" %q" ${!#}"`, mapred, task))
}

func killVictim(t *testing.T, file string) error {
	for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
		if text, err := os.ReadFile(file); err == nil {
			pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
			if err != nil {
				return err
			}
			return syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	return t.Context().Err()
}

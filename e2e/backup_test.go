//go:build !stack

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

// The procedures of "Backup and restore" in docs/reference/operations.md.
func TestRestoringFromACopy(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, salesProject())
	s.Send("ods_sales", sale(1, "01T10:00:00", "1"), sale(2, "01T11:00:00", "5"))
	s.Run("wait")
	s.Stop()
	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(s.Data)))
	restore := func(part string) {
		require.NoError(t, os.RemoveAll(filepath.Join(s.Data, part)))
		require.NoError(t, os.CopyFS(filepath.Join(s.Data, part), os.DirFS(filepath.Join(backup, part))))
		s.Start()
	}
	s.Start()
	s.Send("ods_sales", sale(3, "01T12:00:00", "1"))
	s.Run("wait")
	s.Stop()

	restore("lake") // an older one, which the log makes whole
	s.Await("the lake to catch up", func() bool {
		s.Run("batch", "--day", "2026-03-01")
		return s.Query("dws_total?by=&layer=batch").Lines()[0] == "3"
	})
	s.Stop()

	restore(".")
	s.Send("ods_sales", sale(2, "01T11:00:00", "5"), sale(4, "01T13:00:00", "7"))
	s.Run("wait")
	s.Expect("dwd_large?select=id", "2", "4")

	anew := harness.Up(t, salesProject()) // as if the log were lost
	anew.Run("load", "ods_sales", filepath.Join(backup, "lake", "ods_sales", "dt=*", "*.parquet"), "--backfill")
	anew.Run("wait")
	anew.Expect("dws_total?layer=batch", "2026-03-01T00:00:00Z 2")
	anew.Expect("dwd_large?select=id", "2")
}

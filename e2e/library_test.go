package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/storage/residue"
)

const libraryExample = "../udf/example"

func exampleFile(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(libraryExample, name))
	require.NoError(t, err)
	return string(text)
}

func TestAProgramInAnotherModuleRunsItsProcessor(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Files{
		"tideline.yaml":          strings.Replace(exampleFile(t, "project/tideline.yaml"), "name: cards", `batch: {schedule: "off"}`, 1),
		"models/dwd_flagged.sql": exampleFile(t, "project/models/dwd_flagged.sql"),
		"models/dws_cards.sql":   "SELECT card, count(*) AS payments FROM ods_payments GROUP BY 1",
		"tests/flagged.yaml":     exampleFile(t, "project/tests/flagged.yaml"),
	})
	s.Binary = filepath.Join(t.TempDir(), "cards")
	require.NoError(t, harness.Build(libraryExample, s.Binary))
	require.Contains(t, s.Run("test", s.Project), "1 passed, 0 failed")

	s.Start()
	pay := func(id int, at, card string, succeeded bool) {
		s.Send("ods_payments", fmt.Sprintf(`{"payment_id": %d, "paid_at": "2026-03-%s", "card": %q, "succeeded": %t}`, id, at, card, succeeded))
		s.Run("wait")
	}
	const flagged = "dwd_flagged?select=payment_id,failures"
	pay(1, "01 23:58", "a", false)
	pay(2, "02 00:01", "a", false)
	pay(3, "02 00:02", "a", true)
	pay(4, "02 00:02", "b", false)
	s.Expect(flagged)
	s.Run("batch", "--from", "2026-03-01", "--to", "2026-03-03")
	pay(5, "01 23:59", "a", false) // a late third failure corrects the next day
	s.Expect(flagged, "3 3")
	require.Equal(t, 4, strings.Count(s.Run("trace", "dwd_flagged", "--json"), `"payment_id":`), "all of the card's payments")
	s.Kill()
	s.Start()
	s.Run("batch", "--day", "2026-03-02")
	s.Expect(flagged+"&layer=batch", "3 3")
	s.Run("reconcile", "--day", "2026-03-02")
	s.Run("delete", "ods_payments", "--where", "payment_id = 1", "--yes")
	s.Expect(flagged)

	s.Stop()
	stricter := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(stricter, []byte(strings.NewReplacer("time.Minute, 3", "time.Minute, 2", `Version("1")`, `Version("2")`).Replace(exampleFile(t, "main.go"))), 0o600))
	require.NoError(t, harness.Build(libraryExample, s.Binary, stricter))
	s.Start()
	s.Run("wait")
	s.Expect(flagged, "3 2")
	s.Expect(flagged+"&layer=batch", "3 2")
	pay(6, "02 00:03", "b", false)
	s.Expect("dws_cards", "a 3", "b 2")

	stolen, events := uniqueValue(), []string{}
	for i := range 100 { // enough for the processor's state to be saved
		events = append(events, fmt.Sprintf(`{"payment_id": %d, "paid_at": "2026-03-02 01:00:%02d", "card": %q, "succeeded": %t}`, 100+i, i/2, stolen, i == 99))
	}
	s.Send("ods_payments", events...)
	s.Run("wait")
	s.Expect(flagged, "3 2", "199 99")
	s.Run("erase", "card="+stolen, "--yes")
	s.Expect(flagged, "3 2")
	require.Empty(t, residue.Find(t, s.Data, stolen))
}

package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

// peopleProject has a place of each kind in which a person can be kept.
func peopleProject() harness.Files {
	return harness.Files{
		"tideline.yaml": `batch: {schedule: "off"}
sources:
  ods_orders: {time: at, id: [id], partitions: 2, columns: {id: bigint, at: timestamp, buyer: text, amount: bigint}}
  ods_visits: {time: at, partitions: 1, columns: {at: timestamp, page: text}}
  ods_accounts: {time: at, id: [id], format: debezium, partitions: 1, columns: {id: bigint, at: timestamp, buyer: text}}
dimensions:
  dim_buyers: {key: buyer, load: lru, lag: 0, columns: {buyer: text, city: text, email: text}}
`,
		"models/dwd_orders.sql": "SELECT o.at, o.id, o.buyer, b.city, b.email FROM ods_orders o LEFT JOIN dim_buyers b USING (buyer)",
		"models/dws_day.sql":    "SELECT at::date AS day, count(DISTINCT buyer) AS buyers, sum(amount) AS total FROM ods_orders GROUP BY 1",
		"models/dwd_pairs.sql":  "SELECT o.at, o.id, a.id AS account FROM ods_orders o LEFT JOIN ods_accounts a USING (buyer)",
		"models/dwd_failed.sql": "SELECT at, buyer::bigint AS number FROM ods_orders",
		"models/dws_visits.sql": "SELECT at::date AS day, count(*) AS n FROM ods_visits GROUP BY 1",
		"models/dws_sessions.sql": `SELECT window_start, buyer, count(*) AS n
FROM session(ods_orders, at, INTERVAL '30 minutes', buyer) GROUP BY 1, 2`,
	}
}

func uniqueValue() string {
	var value [16]byte
	_, _ = rand.Read(value[:]) // it cannot fail
	return "x" + hex.EncodeToString(value[:])[1:]
}

func orderAt(id int, at, buyer string, amount int) string {
	return fmt.Sprintf(`{"id": %d, "at": "2026-03-%s:00Z", "buyer": %q, "amount": %d}`, id, at, buyer, amount)
}

// stockPeople stores one person everywhere: on a published day and an open one, in an undeclared field, a reject,
// an old version of a change log's row, a snapshot, the caches and a report.
func stockPeople(s *harness.Server, person string) {
	s.Load("dim_buyers", "buyers.csv", fmt.Sprintf("buyer,city,email\n%s,Oslo,%[1]s@example.org\nbob,Rome,bob@example.org\n", person), "--day", "2026-02-28")
	s.Load("ods_orders", "orders.jsonl", strings.Join([]string{
		orderAt(1, "01T10:00", person, 10), orderAt(2, "01T10:00", "bob", 5), `{"id": 9, "at": "never", "buyer": "` + person + `"}`,
	}, "\n"))
	s.Send("ods_orders", orderAt(3, "02T10:00", person, 7), orderAt(4, "02T10:00", "bob", 2))
	s.Send("ods_visits", `{"at": "2026-03-01T09:00:00Z", "page": "/", "buyer": "`+person+`"}`, `{"at": "2026-03-01T09:00:00Z", "page": "/"}`)
	account := func(op string, id, position int, buyer string) string {
		return fmt.Sprintf(`{"op": %q, "after": {"id": %d, "at": "2026-03-01T08:00:00Z", "buyer": %q}, "source": {"lsn": %d, "ts_ms": 1772352000000}}`, op, id, buyer, position)
	}
	s.Send("ods_accounts", account("c", 1, 1, person), account("c", 2, 2, "bob"), account("u", 1, 3, "closed"),
		account("c", 3, 4, "unknown"), account("u", 3, 5, person))
	s.Run("wait")
	s.Run("batch", "--day", "2026-03-01")
	s.Run("reconcile", "--day", "2026-03-01")
	s.Expect("dws_day", "2026-03-01 2 15", "2026-03-02 2 9")
	require.Contains(s.T, s.Run("query", "dwd_orders"), person)
}

func requireOnlyBob(s *harness.Server) {
	for _, layer := range []string{"merged", "speed"} {
		s.Expect("dws_day?layer="+layer, "2026-03-01 1 5", "2026-03-02 1 2")
		s.Expect("dwd_orders?select=id,city&layer="+layer, "2 Rome", "4 Rome")
		s.Expect("dwd_pairs?select=id,account&layer="+layer, "2 2", "4 2")
		s.Expect("dws_sessions?select=buyer,n&layer="+layer, "bob 1", "bob 1")
		s.Expect("dws_visits?layer="+layer, "2026-03-01 1")
	}
	s.Expect("dws_day?layer=batch", "2026-03-01 1 5")
	s.Expect("ods_accounts?select=id,buyer", "1 closed", "2 bob")
}

// requireNoCopy gives the real servers the minutes that they may take to free their files.
func requireNoCopy(s *harness.Server, values ...string) {
	for deadline := time.Now().Add(freeingTime); ; time.Sleep(min(15*time.Second, time.Until(deadline))) {
		var found []string
		for len(values) > 0 && len(found) == 0 { // a search of the servers takes long
			if found = copiesOf(s, values[0]); len(found) == 0 {
				values = values[1:]
			}
		}
		if len(found) == 0 {
			return
		}
		require.True(s.T, time.Now().Before(deadline), "copies are left in %v", found)
	}
}

// The cases share one of the places for parallel tests, since on the real servers each waits minutes for files to go.
func TestAnErasedPersonIsInNoFile(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T){"anywhere": erasesEverywhere, "after crashes": erasesAfterCrashes, "in the same job": erasesInPlace} {
		cases.Go(func() { t.Run(name, test) })
	}
	cases.Wait()
}

func erasesEverywhere(t *testing.T) {
	s, person := harness.Up(t, peopleProject()), uniqueValue()
	stockPeople(s, person)
	before := copiesOf(s, person)
	for _, store := range storesWithCopies {
		require.True(t, slices.ContainsFunc(before, func(place string) bool { return strings.HasPrefix(place, store) }), "%s is not among %v", store, before)
	}

	for command, want := range map[string]string{
		"erase buyer=" + person:           "--yes",
		"erase byer=" + person + " --yes": "did you mean buyer",
		"erase amount=ten --yes":          "is not a bigint",
		"erase buyer= --yes":              "is empty",
		"erase " + person + " --yes":      "COLUMN=VALUE",
		"erase page=/ --yes":              "--all",
	} {
		result := s.Try(strings.Fields(command)...)
		require.NotZero(t, result.Status, command)
		require.Contains(t, result.Stderr, want, command)
	}
	require.Contains(t, s.Run("erase", "buyer="+person, "--dry-run"), "ods_orders: would erase 2 of 4 rows and 1 rejects")
	require.Equal(t, "no erasures\n", s.Run("erasures"))

	list := filepath.Join(t.TempDir(), "requests.txt")
	require.NoError(t, os.WriteFile(list, []byte("\ufeffbuyer="+person+" \r\n\r\nbuyer=nobody\r\n"), 0o600))
	require.Contains(t, s.Run("erase", "--values-file", list, "--yes"), "backups")
	requireOnlyBob(s)
	requireNoCopy(s, person)
	require.NotContains(t, s.Run("erasures", "--json"), person)

	s.Run("replay")
	s.Run("rebuild")
	s.Run("wait")
	requireOnlyBob(s)
}

func erasesAfterCrashes(t *testing.T) {
	s, person := harness.Up(t, peopleProject()), uniqueValue()
	stockPeople(s, person)
	status, reply, err := s.Request(http.MethodPost, "/v1/erase", nil, `{"values": {"buyer": ["`+person+`"]}, "background": true}`)
	require.NoError(t, err)
	require.Less(t, status, 300, string(reply))
	for _, pause := range []time.Duration{0, 300 * time.Millisecond, time.Second} {
		time.Sleep(pause)
		s.Kill()
		s.Start()
	}
	s.Run("wait")
	require.Contains(t, s.Run("erasures"), "done")
	requireOnlyBob(s)
	requireNoCopy(s, person)
}

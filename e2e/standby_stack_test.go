//go:build stack

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func metric(s *harness.Server, name string) float64 {
	_, page, err := s.Request(http.MethodGet, "/metrics", nil, "")
	require.NoError(s.T, err)
	value, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindSubmatch(page)[1]), 64)
	require.NoError(s.T, err)
	return value
}

func TestAStandbyTakesOverWithoutReadingTheState(t *testing.T) {
	t.Parallel()
	front := harness.New(t, harness.Files{
		"tideline.yaml": `sources:
  ods_orders: {time: at, key: id, partitions: 2, columns: {at: timestamp, id: bigint, note: text}}
  ods_payments: {time: at, key: id, partitions: 2, columns: {at: timestamp, id: bigint}}`,
		"models/dws_paid.sql": "SELECT count(*) AS n, max(o.note || p.id) AS last FROM ods_orders o JOIN ods_payments p USING (id)",
	})
	front.Flags = []string{"--role", "ingest,serving"}
	first, second := front.Another("--role", "speed", "--standbys", "1"), front.Another("--role", "speed", "--standbys", "1")
	first.Start()
	front.Start()
	const orders, noteBytes = 20_000, 1000
	send := func(from, to int) {
		var events []string
		for id := from; id < to; id++ {
			events = append(events, fmt.Sprintf(`{"at": "2026-03-01", "id": %d, "note": %q}`, id, strings.Repeat("x", noteBytes)))
		}
		front.Send("ods_orders", events...)
		front.Run("wait")
	}
	send(0, orders/2)
	second.Start()
	settled := func() bool {
		return metric(second, "tideline_speed_restores_total") > 0 && metric(first, "tideline_speed_warm_standbys")+metric(second, "tideline_speed_warm_standbys") == 2
	}
	front.Await("each worker follows the other", settled)
	send(orders/2, orders) // which a standby gets only by following
	first.Kill()
	front.Send("ods_payments", `{"at": "2026-03-01", "id": 0}`, `{"at": "2026-03-01", "id": 1}`, `{"at": "2026-03-01", "id": 19998}`, `{"at": "2026-03-01", "id": 19999}`)
	front.Run("wait")
	front.Expect("dws_paid?select=n", "4")
	require.Less(t, metric(second, "tideline_speed_restored_bytes_total"), orders*noteBytes/5.0)
}

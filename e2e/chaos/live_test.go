//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/internal/storage/testenv"
	"github.com/tideline-data/tideline/models/examples/traffic"
)

// liveModels replace rows across two shuffles. In dws_drift each order counts once for
// itself and once against, by its one row in dwd_order_states, so any answer but 0 has seen
// that row twice or not at all.
var liveModels = harness.Files{
	"models/dwd_order_states.sql": `WITH paid AS (SELECT order_id, count(*) AS payments FROM ods_payments GROUP BY 1)
SELECT created_at, order_id, payments, row_number() OVER (PARTITION BY member_id, payments ORDER BY created_at, order_id) AS nth
FROM ods_orders LEFT JOIN paid USING (order_id)`,
	"models/dws_drift.sql": `SELECT sum(sign) AS drift FROM (
SELECT created_at, 1 AS sign FROM ods_orders UNION ALL SELECT created_at, -1 FROM dwd_order_states WHERE nth > 0) signed`,
	"models/dws_strays.sql":  "SELECT count(*) AS strays FROM ods_payments WHERE method = 'stray'",
	"models/dws_balance.sql": "SELECT created_at::date AS day, count(*) AS orders, count(payments) AS paid FROM dwd_order_states GROUP BY 1",
}

func balanceTopic(project string) string { return project + "_balance" }

// addLiveModels adds them to the shop, whose tideline.yaml ends with its models.
func addLiveModels(s *harness.Server, config string) {
	s.Write(liveModels)
	s.Write(harness.Files{"tideline.yaml": config + "  dws_balance: {publish: " + balanceTopic(s.Name) + "}\n"})
}

// balances gives each day's orders, and how many of them have a payment.
func (h history) balances() (lines []string) {
	paid, days := map[int64]bool{}, map[string][2]int{}
	for _, p := range h[traffic.Payments] {
		paid[p.Order] = true
	}
	for _, o := range h.orders() {
		day := o.time().In(shanghai).Format(time.DateOnly)
		counts := days[day]
		if counts[0]++; paid[o.Order] {
			counts[1]++
		}
		days[day] = counts
	}
	for day, counts := range days {
		lines = append(lines, fmt.Sprint(day, " ", counts[0], counts[1]))
	}
	return lines
}

// verifyTopic applies the published upserts and tombstones, as a consumer would.
func (r *run) verifyTopic(options infra.Options) {
	stores, err := infra.Open(r.t.Context(), options)
	require.NoError(r.t, err)
	defer func() { require.NoError(r.t, stores.Close()) }()
	var rows []string
	for _, value := range testenv.Applied(testenv.Messages(r.t, stores.Log, balanceTopic(options.Project))) {
		var row struct{ Day, Orders, Paid json.RawMessage }
		require.NoError(r.t, json.Unmarshal([]byte(value), &row))
		rows = append(rows, fmt.Sprintf("%s %s %s", strings.Trim(string(row.Day), `"`), row.Orders, row.Paid))
	}
	r.same("the topic of dws_balance", r.load.read(r.load.acknowledged).balances(), rows)
}

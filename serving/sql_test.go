package serving_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/serving"
)

func TestSQL(t *testing.T) {
	w := stocked(t, serving.Options{})
	w.order("20,2026-03-01 12:00:00,wuhan,1,1000") // late
	change := func(op, image string, id, units int) string {
		return fmt.Sprintf(`{"op":%q,%q:{"id":%d,"made_at":"2026-03-03 09:00:00","units":%d}}`+"\n", op, image, id, units)
	}
	w.send("ods_stock", "application/x-ndjson", change("c", "after", 1, 5)+change("c", "after", 2, 6)+change("c", "after", 3, 7))
	w.send("ods_stock", "application/x-ndjson", change("u", "after", 1, 50)+change("d", "before", 2, 6))
	for sql, want := range map[string]string{
		"SELECT 1 + 1 AS two":                              "two | 2",
		"SELECT count(*) AS n FROM ods_orders":             "n | 9",
		"SELECT count(*) AS n FROM dwd_orders":             "n | 9",
		"SELECT count(*) AS n FROM dws_city_hour":          "n | 9",
		"SELECT id, units FROM ods_stock":                  "id,units | 1,50 | 3,7",
		"SELECT id FROM ods_stock WHERE units < 10":        "id | 3",
		"SELECT buyer FROM ads_top_buyers ORDER BY 1 DESC": "buyer | 3 | 1",
		"SELECT region, sum(amount) AS gmv FROM ods_orders o JOIN dim_cities c ON c.city = o.city GROUP BY 1": "region,gmv | central,1151.50 | west,35.50",
	} {
		assert.Equal(t, want, brief(w.sql("format=csv", sql)), sql)
	}
	for table, layer := range map[string]string{"ods_orders": "archive", "dwd_orders": "speed"} {
		body := w.sql("", "SELECT sum(amount) AS gmv FROM "+table+" WHERE paid_at >= '2026-03-02' AND paid_at < '2026-03-03'").body
		assert.Contains(t, body, `"rows":[{"gmv":47.00}],"coverage":[{"day":"2026-03-02","layer":"`+layer+`","stale":false,"late_events":0}]`)
	}
	for _, sql := range []string{"", "DELETE FROM dwd_orders", "SELECT 1; SELECT 2", "SELECT city::bigint FROM dwd_orders"} {
		w.problem(w.sql("", sql), http.StatusBadRequest)
	}
}

func TestLargeAnswers(t *testing.T) {
	w := stocked(t, serving.Options{MemoryBytes: 2 << 20})
	var lines []string
	for id := 100; id < 20_100; id++ {
		lines = append(lines, fmt.Sprintf("%d,2026-03-03 09:50:00,xian,%d,1", id, id))
	}
	w.order(strings.Join(lines, "\n"))
	require.Contains(t, w.problem(w.get("dwd_orders?select=id"), http.StatusBadRequest).Message, "over 10,000 rows")
	require.Contains(t, w.problem(w.sql("", "SELECT id FROM dwd_orders"), http.StatusBadRequest).Message, "over 10,000 rows")
	require.Equal(t, 10_001, strings.Count(w.get("dwd_orders?select=id&where=id >= 10100&format=csv").body, "\n"))
	require.Equal(t, 10_501, strings.Count(w.sql("format=csv", "SELECT id FROM dwd_orders LIMIT 10500").body, "\n"))
	require.Equal(t, "buyer | 20097 | 20096", w.csv("dws_buyers?select=buyer&order=-buyer&limit=2&offset=2"), "a page needs little memory")
	w.problem(w.get("dwd_orders?limit=100000"), http.StatusRequestEntityTooLarge)
	w.problem(w.sql("", "SELECT *, row_number() OVER (ORDER BY id) AS n FROM ods_orders"), http.StatusRequestEntityTooLarge)
}

func TestPresentTime(t *testing.T) {
	w := stocked(t, serving.Options{})
	assert.Equal(t, "same,today,hour | true,03,10", brief(w.sql("format=csv",
		"SELECT now() = (SELECT current_timestamp) AS same, current_date AS today, hour(localtimestamp) AS hour")))
	assert.Equal(t, "id | 6 | 7 | 8", brief(w.sql("format=csv", "SELECT id FROM public.dwd_orders WHERE paid_at >= current_date")))
	assert.NotEqual(t, w.sql("format=csv", "SELECT now()").body, w.sql("format=csv", "SELECT now()").body)

	const recent = "dws_city_hour?by=&select=orders&where=window_start > now() - INTERVAL '6 hours'"
	assert.Equal(t, "orders | 2", w.csv(recent))
	assert.NotEqual(t, w.get(recent).header.Get("Etag"), w.get(recent).header.Get("Etag"))
	const today = "dws_city_hour?by=&select=orders&where=window_start >= current_date"
	assert.Equal(t, "orders | 3", w.csv(today))
	assert.Equal(t, http.StatusNotModified, w.get(today, "If-None-Match", w.get(today).header.Get("Etag")).status)
}

func TestTheFirstEventsByTimeNeedOnlyTheirDays(t *testing.T) {
	w := stocked(t, serving.Options{})
	w.order("9,2026-03-02 00:00:00,xian,1,1\n10,2026-03-02 00:00:00,xian,1,1\n11,2026-03-03 00:00:00,3,1,1\n12,2026-03-03 00:00:00,4,1,1")
	for sql, want := range map[string]string{
		"SELECT id FROM ods_orders ORDER BY paid_at, id DESC LIMIT 4":                        "id | 1 | 2 | 3 | 10",
		"SELECT id FROM ods_orders ORDER BY paid_at LIMIT 1 OFFSET 1":                        "id | 2",
		"SELECT id FROM ods_orders ORDER BY paid_at DESC LIMIT 2":                            "id | 8 | 7",
		"SELECT id FROM ods_orders WHERE city = 'wuhan' ORDER BY paid_at DESC LIMIT 2":       "id | 7 | 4",
		"SELECT id FROM ods_orders ORDER BY amount DESC LIMIT 1":                             "id | 7",
		"SELECT id FROM ods_orders ORDER BY paid_at::date DESC, id LIMIT 1":                  "id | 6",
		"SELECT id FROM (SELECT id, paid_at AS t FROM ods_orders) o ORDER BY t DESC LIMIT 1": "id | 8",
		"SELECT id FROM ods_orders ORDER BY paid_at DESC, id LIMIT 1 OFFSET 5":               "id | 5",
		// The next two would fail on a day whose rows they read.
		"SELECT id FROM ods_orders WHERE id < 11 OR city::date IS NULL ORDER BY paid_at LIMIT 1":     "id | 1",
		"SELECT id FROM ods_orders WHERE id > 3 OR city::date IS NULL ORDER BY paid_at DESC LIMIT 1": "id | 8",
	} {
		assert.Equal(t, want, brief(w.sql("format=csv", sql)), sql)
	}
	w.problem(w.sql("", "SELECT id FROM ods_orders WHERE id > 3 OR city::date IS NULL ORDER BY paid_at DESC"), http.StatusBadRequest)
}

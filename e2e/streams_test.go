package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func ordersProject() harness.Files {
	return harness.Files{
		"tideline.yaml": `batch: {schedule: "off"}
sources:
  ods_orders:
    time: at
    id: [order_id]
    lateness: 5m
    partitions: 3
    columns: {order_id: bigint, at: timestamp, member: text}
  ods_payments:
    time: at
    id: [payment_id]
    lateness: 5m
    partitions: 2
    columns: {payment_id: bigint, order_id: bigint, at: timestamp}
`,
		"models/dwd_paid.sql": `SELECT o.at, o.order_id, p.payment_id FROM ods_orders o
LEFT JOIN ods_payments p ON p.order_id = o.order_id AND p.at BETWEEN o.at AND o.at + INTERVAL '1 hour'`,
		"models/dws_paid.sql": "SELECT count(*) AS orders, count(payment_id) AS paid FROM dwd_paid",
		"models/dws_visits.sql": `SELECT window_start, window_end, member, count(*) AS n
FROM session(ods_orders, at, INTERVAL '30 minutes', member) GROUP BY 1, 2, 3`,
	}
}

func order(id int, at, member string) string {
	return fmt.Sprintf(`{"order_id": %d, "at": "2026-03-%s:00Z", "member": %q}`, id, at, member)
}

func payment(id, order int, at string) string {
	return fmt.Sprintf(`{"payment_id": %d, "order_id": %d, "at": "2026-03-%s:00Z"}`, id, order, at)
}

func TestAllOrdersThenAllPaymentsJoinFully(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, ordersProject())
	var orders, payments []string
	for i := range 3 * 24 * 6 {
		at := fmt.Sprintf("%02dT%02d:%d", 1+i/144, i/6%24, i%6)
		orders, payments = append(orders, order(i, at+"0", "ann")), append(payments, payment(i+5000, i, at+"5"))
	}
	s.Load("ods_orders", "orders.json", strings.Join(orders, "\n"))
	s.Run("wait")
	s.Kill()
	s.Start()
	s.Load("ods_payments", "payments.json", strings.Join(payments, "\n"))
	s.Run("wait")
	s.Expect("dws_paid", "432 432")
}

func TestAPaymentReplacesItsOrdersNullRow(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, ordersProject())
	s.Send("ods_orders", order(1, "01T23:50", "ann"), order(2, "01T23:50", "bob"), order(3, "01T23:50", "cy"))
	s.Run("wait")
	s.Expect("dwd_paid?select=order_id,payment_id", "1 null", "2 null", "3 null")
	s.Stop()
	s.Start()
	s.Send("ods_payments", payment(10, 1, "01T23:59"), payment(11, 2, "02T00:50"), payment(12, 3, "02T00:51"))
	s.Run("wait")
	s.Expect("dwd_paid?select=order_id,payment_id", "1 10", "2 11", "3 null")
	require.Regexp(t, `dwd_paid +ods_payments +ods_orders +3 +2 \(66.7%\)`, s.Run("status"))
	s.Run("batch", "--day", "2026-03-01")
	s.Expect("dwd_paid?select=order_id,payment_id&layer=batch", "1 10", "2 11", "3 null")
}

func TestSessionOverMidnightCountsOnce(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, ordersProject())
	s.Send("ods_orders", order(2, "02T00:10", "ann"), order(3, "02T00:41", "ann"))
	s.Run("batch", "--day", "2026-03-02")
	s.Expect("dws_visits?select=window_start,n", "2026-03-02T00:10:00Z 1", "2026-03-02T00:41:00Z 1")
	s.Send("ods_orders", order(1, "01T23:40", "ann")) // it moves the first session's start to the day before
	want := []string{"2026-03-01T23:40:00Z 2026-03-02T00:40:00Z ann 2", "2026-03-02T00:41:00Z 2026-03-02T01:11:00Z ann 1"}
	for _, command := range [][]string{{"wait"}, {"batch", "--day", "2026-03-02"}, {"batch", "--day", "2026-03-01"}} {
		s.Run(command...)
		s.Expect("dws_visits", want...)
	}
}

func TestDimensionsLagInSpeedAndNotInBatch(t *testing.T) {
	t.Parallel()
	for _, load := range []string{"full", "lru"} {
		t.Run(load, func(t *testing.T) {
			t.Parallel()
			s := harness.Up(t, harness.Files{
				"tideline.yaml": `batch: {schedule: "off"}
sources:
  ods_orders:
    time: at
    lateness: 3d
    columns: {order_id: bigint, at: timestamp, member: text}
dimensions:
  dim_members:
    key: member
    load: ` + load + `
    columns: {member: text, tier: text}
`,
				"models/dwd_tiers.sql": "SELECT o.at, o.order_id, m.tier FROM ods_orders o LEFT JOIN dim_members m ON m.member = o.member",
				"models/dws_count.sql": "SELECT count(*) AS n FROM ods_orders",
			})
			s.Send("ods_orders", order(1, "03T10:00", "bob"))
			waiting := s.Try("wait")
			require.Equal(t, 1, waiting.Status)
			require.Contains(t, waiting.Stderr, "dwd_tiers waits for a first snapshot of dim_members")
			require.Contains(t, s.Run("status"), "dwd_tiers waits for a first snapshot of dim_members")
			s.Expect("dws_count", "1")

			s.Load("dim_members", "m.csv", "member,tier\nann,iron\n", "--day", "2026-03-01")
			s.Load("dim_members", "m.csv", "member,tier\nann,gold\nbob,tin\n", "--day", "2026-03-03")
			// Bob is missing from the snapshot of March 1 and found in the next. Order 3
			// comes after events of March 5, and still sees the snapshot of March 1.
			s.Send("ods_orders", order(2, "05T10:00", "bob"))
			s.Run("wait")
			s.Send("ods_orders", order(3, "03T11:00", "ann"))
			s.Run("wait")
			s.Expect("dwd_tiers?select=order_id,tier", "1 null", "2 tin", "3 iron")
			require.Regexp(t, `dwd_tiers +ods_orders +dim_members +3 +2 `, s.Run("status"))
			s.Run("batch", "--day", "2026-03-03")
			s.Expect("dwd_tiers?select=order_id,tier", "1 tin", "2 tin", "3 gold")
			require.Contains(t, s.Run("reconcile", "--day", "2026-03-03", "--json"), `"explained"`)
		})
	}
}

func TestAQuietDimensionHoldsNoClockBack(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, harness.Files{
		"tideline.yaml": `sources: {ods_sales: {time: at, partitions: 1, columns: {at: timestamp, shop: bigint}}}
dimensions: {dim_shops: {format: debezium, key: shop, columns: {shop: bigint, city: text}}}`,
		"models/dws_cities.sql": `SELECT window_start, city, count(*) AS n
FROM hop(ods_sales, at, INTERVAL '1 hour', INTERVAL '2 hours') JOIN dim_shops USING (shop) GROUP BY 1, 2`,
	})
	s.Send("dim_shops", `{"op": "c", "source": {"lsn": 1, "ts_ms": 1700000000000}, "after": {"shop": 1, "city": "Oslo"}}`)
	s.Send("ods_sales", `{"at": "2026-03-01T09:30:00Z", "shop": 1}`, `{"at": "2026-03-01T10:30:00Z", "shop": 1}`)
	s.Run("wait")
	require.Contains(t, s.Run("query", "dws_cities", "--json"), `"2026-03-01T10:30:00Z"`)
	s.Expect("dws_cities?latest=true&select=city,n", "Oslo 2")
}

func TestChangeLogCountsLastVersions(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, harness.Files{
		"tideline.yaml": `batch: {schedule: "off"}
sources:
  ods_orders:
    format: debezium
    time: at
    id: [id]
    lateness: 2d
    columns: {id: bigint, at: timestamp, amount: bigint, shop: text}
`,
		"models/dwd_orders.sql": "SELECT at, id, amount FROM ods_orders",
		"models/dws_shops.sql": `SELECT shop, count(*) AS n, sum(amount) AS total, min(amount) AS least, max(amount) AS most,
count(DISTINCT amount) AS prices FROM ods_orders GROUP BY 1`,
	})
	row := func(id, amount int, shop string) string {
		return fmt.Sprintf(`{"id": %d, "at": "2026-03-01T10:00:00Z", "amount": %d, "shop": %q}`, id, amount, shop)
	}
	change := func(op, before, after string) string {
		return fmt.Sprintf(`{"op": %q, "before": %s, "after": %s}`, op, before, after)
	}
	s.Send("ods_orders", change("c", "null", row(1, 100, "old")), change("c", "null", row(2, 7, "new")), change("c", "null", row(3, 1, "new")))
	s.Run("wait")
	s.Kill()
	s.Start()
	before := row(1, 100, "old")
	for amount := 11; amount >= 7; amount-- {
		s.Send("ods_orders", change("u", before, row(1, amount, "new")))
		before = row(1, amount, "new")
	}
	s.Send("ods_orders", change("d", row(3, 1, "new"), "null"))
	for _, command := range [][]string{{"wait"}, {"batch", "--day", "2026-03-01"}} {
		s.Run(command...)
		s.Expect("dws_shops", "new 2 14 7 7 1")
		s.Expect("dwd_orders?select=id,amount", "1 7", "2 7")
	}
}

func TestFailingRowLeavesBothLayers(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, harness.Files{
		"tideline.yaml":         ordersProject()["tideline.yaml"],
		"models/dwd_number.sql": "SELECT at, CAST(member AS bigint) AS number FROM ods_orders WHERE member <> 'skip'",
		"models/dws_count.sql":  "SELECT count(*) AS n FROM dwd_number",
	})
	s.Send("ods_orders", order(1, "01T10:00", "7"), order(2, "01T10:00", "seven"), order(3, "01T10:00", "skip"))
	for _, command := range [][]string{{"wait"}, {"batch", "--day", "2026-03-01"}} {
		s.Run(command...)
		s.Expect("dws_count", "1")
	}
	require.Regexp(t, `A row left dwd_number: .*seven`, s.Run("status"))
}

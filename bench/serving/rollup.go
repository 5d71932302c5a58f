package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/decimal"
)

const rolledUp = "dws_seller_day"

// handWritten holds the ways to count distinct buyers exactly, each a format for
// FROM and WHERE. The columns are named by position: s1 is the sum of cents, s2 the count and s3 the
// buyers. Unlike Tideline, they may assume that no buyer's weight, in w3, has been taken back.
var handWritten = []struct{ name, sql string }{
	{"uniqExactArray", "SELECT toInt64(sum(s1)), sum(s2), uniqExactArray(s3) %s"},
	{"groupBitmap", "SELECT toInt64(sum(s1)), sum(s2), toUInt64(groupBitmapArray(CAST(s3, 'Array(UInt32)'))) %s"},
	{"GROUP BY", "SELECT toInt64(sum(s1)), sum(s2), assumeNotNull((SELECT count() FROM (SELECT arrayJoin(s3) AS buyer %s GROUP BY buyer))) %[1]s"},
}

// rollUp times one total over all the published days, and compares the results.
func (s *shop) rollUp(ctx context.Context, o options) (err error) {
	if _, _, err := s.Command(ctx, "wait"); err != nil {
		return err
	}
	house, err := rig.ClickHouse()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, house.Close()) }()
	from, err := s.fill(ctx, house, o)
	if err != nil {
		return err
	}
	var groups uint64
	if err := house.QueryRow(ctx, "SELECT count() "+from).Scan(&groups); err != nil {
		return err
	}
	before, err := s.counts(ctx)
	if err != nil {
		return err
	}
	times, want := make([]rig.Sample, 1+len(handWritten)), ""
	for round := range o.rounds {
		for i := range times {
			began, got := time.Now(), ""
			if i == 0 {
				got, err = s.askTideline(ctx, o, round)
				want = got
			} else {
				got, err = askClickHouse(ctx, house, fmt.Sprintf(handWritten[i-1].sql, from))
			}
			if times[i] = append(times[i], millis(time.Since(began))); err != nil {
				return err
			}
			if got != want {
				return fmt.Errorf("the query with %s gives %s, and Tideline %s", handWritten[i-1].name, got, want)
			}
		}
	}
	after, err := s.counts(ctx)
	if err != nil {
		return err
	}
	if computed := int(after.computed - before.computed); computed != o.rounds {
		return fmt.Errorf("%d of %d roll-ups were computed, and the rest were cached", computed, o.rounds)
	}
	fmt.Printf("\n%s over %d days and %d stored groups; all give gmv,payments,buyers = %s\n\n", rolledUp, o.days, groups, want)
	report(times)
	return nil
}

func report(times []rig.Sample) {
	var medians []float64
	for _, some := range times {
		medians = append(medians, some.Median())
	}
	fmt.Println("| Query | Milliseconds | Against the best by hand |\n|---|---|---|")
	for i, median := range medians {
		name := "Tideline, over HTTP"
		if i > 0 {
			name = "by hand, " + handWritten[i-1].name
		}
		fmt.Printf("| %s | %s | %.2f |\n", name, times[i].Spread(0), median/slices.Min(medians[1:]))
	}
}

// askTideline gives each round a limit of its own, and so a key that is not cached.
func (s *shop) askTideline(ctx context.Context, o options, round int) (string, error) {
	var body strings.Builder
	path := fmt.Sprintf("/v1/tables/%s?from=%s&to=%s&by=&select=gmv,payments,buyers&format=csv&limit=%d", rolledUp, s.today-calendar.Day(o.days), s.today, 10+round)
	err := s.Get(ctx, path, &body)
	_, row, _ := strings.Cut(body.String(), "\n")
	return strings.TrimSpace(row), err
}

func askClickHouse(ctx context.Context, house clickhouse.Conn, sql string) (string, error) {
	var cents, payments int64
	var buyers uint64
	err := house.QueryRow(ctx, sql).Scan(&cents, &payments, &buyers)
	return fmt.Sprintf("%s,%d,%d", decimal.FromInt64(cents).Format(2), payments, buyers), err
}

// fill has ClickHouse make up the groups, under the runs that batch has published:
// computing them from events would take most of the time and measure something else.
// It returns FROM and WHERE for the published rows.
func (s *shop) fill(ctx context.Context, house clickhouse.Conn, o options) (string, error) {
	id := s.project.Table(rolledUp).Layout.ID
	table, first := s.database+"._rows_"+id, s.today-calendar.Day(o.days)
	runs, err := s.publishedRuns(ctx, house, id, first, o.days)
	if err != nil {
		return "", err
	}
	var starts []string
	for day := first; day < s.today; day++ {
		starts = append(starts, fmt.Sprint(s.project.Zone.Start(day)))
	}
	err = house.Exec(ctx, fmt.Sprintf(`INSERT INTO %s (run, day, seq, k0, k1, s0, s1, s2, s3, w3)
WITH intDiv(number * %d, %d) AS nth, intHash64(number) AS h
SELECT [%s][nth + 1], %d + nth, 0, [%s][nth + 1], 1000000 + number %% (intDiv(%[3]d, %[2]d) + 1), 1 + h %% 2, 100 + h %% 50000, 1 + h %% 2,
  arrayDistinct(arrayMap(i -> toInt64(intHash64(h + i) %% %[7]d), range(1 + h %% 2))) AS members, arrayMap(m -> toInt64(1), members) FROM numbers(%[3]d)`,
		table, o.days, o.groups, strings.Join(runs, ","), first, strings.Join(starts, ","), o.buyers))
	if err != nil {
		return "", err
	}
	// Otherwise the parts are merged while the queries are timed.
	if err := house.Exec(ctx, "OPTIMIZE TABLE "+table+" FINAL"); err != nil {
		return "", err
	}
	return fmt.Sprintf("FROM %s WHERE run IN (%s)", table, strings.Join(slices.Compact(runs), ",")), nil
}

// publishedRuns reads each day's run from the mirror of the catalog that the views use.
func (s *shop) publishedRuns(ctx context.Context, house clickhouse.Conn, id string, first calendar.Day, days int) ([]string, error) {
	sql := fmt.Sprintf(`SELECT arrayMap(d -> toString(arrayFirst((r, f, t, q) -> f <= d AND d < t AND q = 0x7FFFFFFFFFFFFFFF, runs, from_days, to_days, to_seqs)), range(%d, %d))
FROM %s._segments_v1 WHERE id = '%s' ORDER BY written DESC LIMIT 1`, first, int(first)+days, s.database, id)
	for {
		var runs []string
		if err := house.QueryRow(ctx, sql).Scan(&runs); err != nil || !slices.Contains(runs, "0") {
			return runs, err
		}
		if !retry.Sleep(ctx, time.Second) {
			return nil, ctx.Err()
		}
	}
}

// Command queries times ad-hoc SQL on the embedded stores against DuckDB, which reads the same
// Parquet files. A query counts only if both give the same rows.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

var (
	binary  = flag.String("tideline", "bin/tideline", "the program to measure")
	python  = flag.String("python", ".tools/python/bin/python", "a Python that has duckdb")
	dir     = flag.String("dir", ".tools/bench-queries", "where the lake is kept from one invocation to the next")
	rows    = flag.Int("rows", 10_000_000, "rows in the table")
	rounds  = flag.Int("rounds", 3, "timed runs of each query, after one that is not timed")
	only    = flag.String("only", "", "the numbers of the queries to run, from 0, with commas between")
	profile = flag.String("profile", "", "a file for the server's CPU profile")

	//go:embed queries.sql
	script string
)

func main() {
	if flag.Parse(); *rows < 1000 || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "give at least 1,000 rows and one round")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench/queries:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	t, err := openTable(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.project.Close()) }()
	fmt.Println("| Query | Rows | Tideline, ms | DuckDB, ms | Ratio |\n|---|---|---|---|---|")
	var ratios rig.Sample
	var engine string
	logSum := 0.0
	for i, sql := range queries(t.common) {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), strconv.Itoa(i)) {
			continue
		}
		ours, ourErr := t.askTideline(ctx, sql)
		theirs, theirErr := t.askDuckDB(ctx, sql)
		if err = errors.Join(ourErr, theirErr); err == nil {
			err = sameRows(ours.Rows, theirs.Rows)
		}
		if err != nil {
			return fmt.Errorf("query %d: %w", i, err)
		}
		ratio := ours.millis().Median() / theirs.millis().Median()
		fmt.Printf("| %d | %d | %s | %s | %.2f |\n", i, len(ours.Rows), ours.millis().Spread(0), theirs.millis().Spread(0), ratio)
		ratios, logSum, engine = append(ratios, ratio), logSum+math.Log(ratio), theirs.Engine
	}
	if len(ratios) == 0 {
		return errors.New("-only names no query")
	}
	fmt.Printf("\nOn %d rows, Tideline's time over that of %s has a geometric mean of %.2f, and a median of %s.\n",
		*rows, engine, math.Exp(logSum/float64(len(ratios))), ratios.Spread(2))
	return nil
}

func queries(common string) []string {
	sums := make([]string, 90)
	for i := range sums {
		sums[i] = fmt.Sprintf("sum(screen + %d)", i)
	}
	filled := strings.NewReplacer("${COMMON}", common, "${NINETY_SUMS}", strings.Join(sums, ", ")).Replace(script)
	return strings.Split(strings.TrimSuffix(filled, ";\n"), ";\n")
}

// outcome is an engine's answer, and the time of each run.
type outcome struct {
	Engine  string
	Seconds []float64
	Rows    [][]string
}

// millis leaves out the first run, which warms the caches.
func (o outcome) millis() (s rig.Sample) {
	for _, seconds := range o.Seconds[1:] {
		s = append(s, 1000*seconds)
	}
	return s
}

func sameRows(ours, theirs [][]string) error {
	for i := range min(len(ours), len(theirs)) {
		if !slices.EqualFunc(ours[i], theirs[i], sameCell) {
			return fmt.Errorf("row %d is %q from Tideline and %q from DuckDB", i+1, ours[i], theirs[i])
		}
	}
	if len(ours) != len(theirs) {
		return fmt.Errorf("%d rows from Tideline and %d from DuckDB", len(ours), len(theirs))
	}
	return nil
}

// sameCell allows for rounding where DuckDB gives a double.
func sameCell(ours, theirs string) bool {
	x, ourErr := strconv.ParseFloat(ours, 64)
	y, theirErr := strconv.ParseFloat(theirs, 64)
	return ours == theirs || ourErr == nil && theirErr == nil && strings.Contains(theirs, ".") && math.Abs(x-y) <= 1e-12*math.Abs(y)
}

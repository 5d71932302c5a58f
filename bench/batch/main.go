// Command batch computes one day of the shop example with Tideline, Spark SQL and
// DuckDB, from the same Parquet files, and prints what each took.
//
// Each writes every stored model to the local disk: Tideline to its embedded
// warehouse, synced, and the others to Parquet, not synced. A hop is stored as its
// panes by all three. Where a model counts distinct values Tideline stores the
// values, so that days can be rolled up, and the others store only the count.
//
// The first round is not timed: it warms the peers, and its rows are compared.
// The peers then stay up, while Tideline starts afresh for each round.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

type options struct {
	events, rounds, memory              int
	binary, dir, duckdb, spark, profile string
}

func main() {
	var o options
	flag.IntVar(&o.events, "events", 20_000_000, "the least number of events in the day")
	flag.IntVar(&o.rounds, "rounds", 3, "timed runs of each engine")
	flag.IntVar(&o.memory, "memory", 1024, "Tideline's --batch-memory, in MiB")
	flag.StringVar(&o.binary, "tideline", "bin/tideline", "the program to measure")
	flag.StringVar(&o.dir, "dir", ".tools/bench-batch", "where the lake is kept from one invocation to the next")
	flag.StringVar(&o.duckdb, "duckdb", ".tools/python/bin/python", "a Python that has duckdb")
	flag.StringVar(&o.spark, "spark", ".tools/spark/bin/python", "a Python that has pyspark; empty to leave Spark out")
	flag.StringVar(&o.profile, "profile", "", "a file for the CPU profile of Tideline's last run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// cost is what one run took.
type cost struct {
	wall, cpu time.Duration
	peak      uint64
}

// contender is an engine, and what its timed runs took.
type contender struct {
	name            string
	compute         func(context.Context) (cost, error)
	wall, cpu, peak rig.Sample
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	if o.events < 1000 || o.rounds < 1 {
		return errors.New("give at least 1000 -events and one of -rounds")
	}
	s, err := openShop(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	contenders, peers := []*contender{{name: "Tideline", compute: s.compute}}, []*peer{}
	for _, engine := range [][2]string{{"duckdb", o.duckdb}, {"spark", o.spark}} {
		if engine[1] == "" {
			continue
		}
		p, failed := startPeer(engine[0], engine[1], s)
		if failed != nil {
			return failed
		}
		defer func() { err = errors.Join(err, p.close()) }()
		contenders, peers = append(contenders, &contender{name: p.version, compute: p.compute}), append(peers, p)
	}
	var found findings
	for round := range o.rounds + 1 {
		if err := runRound(ctx, round, contenders); err != nil {
			return err
		}
		if round == 0 {
			if found, err = compare(ctx, s, o.duckdb, peers); err != nil {
				return err
			}
		}
	}
	if found.Events < o.events {
		return fmt.Errorf("the day has only %d events", found.Events)
	}
	report(out, found, contenders)
	return nil
}

func runRound(ctx context.Context, round int, contenders []*contender) error {
	for _, c := range contenders {
		syscall.Sync() // so that no run pays for the writes of the one before
		took, err := c.compute(ctx)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Fprintf(os.Stderr, "round %d: %s took %.1f s, and %.1f s of CPU\n", round, c.name, took.wall.Seconds(), took.cpu.Seconds())
		if round > 0 {
			c.wall, c.cpu, c.peak = append(c.wall, took.wall.Seconds()), append(c.cpu, took.cpu.Seconds()), append(c.peak, float64(took.peak>>20))
		}
	}
	return nil
}

// compare fails unless every peer's last run gave the rows of Tideline's.
func compare(ctx context.Context, s *shop, python string, peers []*peer) (findings, error) {
	ours := filepath.Join(s.Scratch, "tideline")
	if err := s.export(ctx, ours); err != nil {
		return findings{}, err
	}
	folders := []string{ours}
	for _, p := range peers {
		folders = append(folders, p.output)
	}
	found, err := compareFolders(ctx, python, s, folders)
	return found, errors.Join(err, os.RemoveAll(ours))
}

func report(out io.Writer, found findings, contenders []*contender) {
	ours := contenders[0]
	fmt.Fprintf(out, "%d events in the day; %d rows of %d models, equal in all engines; %d cores; %s. Medians and ranges of %d runs.\n\n",
		found.Events, found.Rows, found.Models, runtime.NumCPU(), runtime.Version(), len(ours.wall))
	fmt.Fprintln(out, "| Engine | Wall time, s | CPU time, s | Events per CPU-second | Peak memory, MiB | Tideline's wall time over this |")
	fmt.Fprintln(out, strings.Repeat("|---", 6)+"|")
	for _, c := range contenders {
		fmt.Fprintf(out, "| %s | %s | %s | %.0f | %s | %.2f |\n", c.name, c.wall.Spread(1), c.cpu.Spread(1),
			float64(found.Events)/c.cpu.Median(), c.peak.Spread(0), ours.wall.Median()/c.wall.Median())
	}
}

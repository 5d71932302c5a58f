// Command serving measures the query API on the real servers, with the shop example:
// cached reads while events arrive, and a large uncached roll-up against
// hand-written ClickHouse SQL. It starts a server of its own and stops by itself.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/models/examples"
)

type options struct {
	binary, only                 string
	duration, timeout            time.Duration
	connections, rate, events    int
	groups, buyers, days, rounds int
}

func main() {
	var o options
	flag.StringVar(&o.binary, "tideline", "bin/tideline", "the program to measure")
	flag.DurationVar(&o.duration, "duration", 10*time.Second, "the length of each run of cached reads")
	flag.IntVar(&o.connections, "connections", 16, "clients that read at once")
	flag.IntVar(&o.rate, "rate", 5000, "reads a second in the paced run")
	flag.IntVar(&o.events, "events", 1000, "orders and payments a second during the reads")
	flag.IntVar(&o.groups, "groups", 10_000_000, "stored groups in the roll-up")
	flag.IntVar(&o.buyers, "buyers", 2_000_000, "distinct buyers among them, at most")
	flag.IntVar(&o.days, "days", 30, "days in the roll-up")
	flag.IntVar(&o.rounds, "rounds", 3, "times that each measurement is made; the median counts")
	flag.StringVar(&o.only, "only", "", "run one part: cached or rollup")
	flag.DurationVar(&o.timeout, "timeout", 10*time.Minute, "when to give up")
	flag.Parse()
	if min(o.connections, o.rate, o.events, o.groups, o.buyers, o.days, o.rounds) < 1 || o.duration <= 0 {
		fmt.Fprintln(os.Stderr, "every size must be above zero")
		os.Exit(2)
	}
	if o.only != "" && o.only != "cached" && o.only != "rollup" {
		fmt.Fprintln(os.Stderr, "-only takes cached or rollup")
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench/serving:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	began := time.Now()
	files, err := examples.Open("shop")
	if err != nil {
		return err
	}
	project, err := rig.NewProject(o.binary, files, rig.Real)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, project.Close()) }()
	// The queries of alerts would count among the answers that are computed.
	if err := os.RemoveAll(filepath.Join(project.Dir, "alerts")); err != nil {
		return err
	}
	s, err := openShop(ctx, project, o.days)
	if err == nil && o.only != "rollup" {
		err = s.cachedReads(ctx, o)
	}
	if err == nil && o.only != "cached" {
		err = s.rollUp(ctx, o)
	}
	if err != nil {
		return err
	}
	fmt.Printf("\nIt all took %.0f s.\n", time.Since(began).Seconds())
	return nil
}

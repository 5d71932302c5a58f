// Command live measures what exact live answers cost as history grows: corrections to
// published days, and an event in a join that keeps its rows for ever. Each part checks
// its answers against its own count. docs/internals/performance.md has the method.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

//go:embed project
var files embed.FS

type options struct {
	binary, only         string
	days, events, joined int
	length, timeout      time.Duration
	real                 bool
}

func main() {
	var o options
	flag.StringVar(&o.binary, "tideline", "bin/tideline", "the program to measure")
	flag.StringVar(&o.only, "only", "", "the part to run: corrections or join")
	flag.IntVar(&o.days, "days", 90, "published days")
	flag.IntVar(&o.events, "events", 200_000, "events a day; it is also run with a tenth")
	flag.IntVar(&o.joined, "joined", 2_000_000, "rows in the join; it is also run with a tenth")
	flag.DurationVar(&o.length, "length", 30*time.Second, "how long corrections are sent")
	flag.BoolVar(&o.real, "real", false, "use the servers of make stack-up")
	flag.DurationVar(&o.timeout, "timeout", time.Hour, "when to give up")
	flag.Parse()
	if o.days < 1 || min(o.events, o.joined) < 1000 || o.only != "" && o.only != "corrections" && o.only != "join" {
		fmt.Fprintln(os.Stderr, "give at least one day, 1,000 events and rows, and a known part")
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench/live:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	if o.only != "corrections" {
		if err := compareJoins(ctx, o); err != nil {
			return err
		}
	}
	if o.only == "join" {
		return nil
	}
	return compareCorrections(ctx, o)
}

// cpuOf returns the server's CPU time while work runs and until all that it sent is visible.
func cpuOf(ctx context.Context, s *rig.Server, work func() error) (time.Duration, error) {
	before, err := s.Usage()
	if err == nil {
		err = work()
	}
	if err == nil {
		_, _, err = s.Command(ctx, "wait", "--timeout", "1h")
	}
	after, usageErr := s.Usage()
	return after.CPU - before.CPU, errors.Join(err, usageErr)
}

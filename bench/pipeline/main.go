// Command pipeline measures the whole way from an event to a query's answer.
//
//	sustain  paced HTTP requests to the real servers: the rate, the lags, and who spends the CPU
//	latency  from acknowledgement to visible, at half that rate
//	load     an embedded load against DuckDB on the same file
//	scale    ten times the events, and ten times the groups
//	tasks    what a trickle costs with few partitions, and with many
//
// Each part checks its answer against a count of its own or DuckDB's, and prints a
// Markdown table. The command exits with 1 if an answer is wrong or a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
)

type options struct {
	binary, python       string
	rate, perRequest     int
	sustain, latency     time.Duration
	loadEvents, baseline int
	cities, runs         int
	partitions           int // 0 for the default
}

var parts = map[string]func(context.Context, options) error{"sustain": sustain, "latency": latency, "load": load, "scale": scale, "tasks": tasks}

func main() {
	var o options
	chosen := flag.String("parts", "load,scale,tasks,latency,sustain", "the parts to run")
	flag.StringVar(&o.binary, "binary", "bin/tideline", "the program to measure")
	flag.StringVar(&o.python, "python", "python3", "a Python that has the duckdb package")
	flag.IntVar(&o.rate, "rate", 100_000, "sustain: events a second; latency sends half as many")
	flag.IntVar(&o.perRequest, "request-events", 1000, "sustain, latency: events in a request")
	flag.DurationVar(&o.sustain, "sustain-for", 10*time.Minute, "sustain: how long to send")
	flag.DurationVar(&o.latency, "latency-for", time.Minute, "latency, tasks: how long to send")
	flag.IntVar(&o.loadEvents, "load-events", 5_000_000, "load: events in the file")
	flag.IntVar(&o.baseline, "scale-events", 1_500_000, "scale: events in the smallest case")
	flag.IntVar(&o.cities, "scale-groups", 500, "scale: groups in each minute of the smallest case")
	flag.IntVar(&o.runs, "runs", 3, "load, scale: runs of each case")
	flag.Parse()
	names := strings.Split(*chosen, ",")
	if err := o.check(names); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if err := run(o, names); err != nil {
		fmt.Fprintln(os.Stderr, diag.Render(err))
		os.Exit(1)
	}
}

func (o options) check(names []string) error {
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q: choose from sustain, latency, load, scale and tasks", name)
		}
	}
	switch {
	case flag.NArg() > 0 || min(o.loadEvents, o.baseline, o.cities, o.runs) < 1:
		return errors.New("sizes must be at least 1, and there are no arguments")
	case o.perRequest < 2*probeEvents || o.rate < 2*o.perRequest:
		return fmt.Errorf("-request-events must be from %d to half of -rate", 2*probeEvents)
	case min(o.sustain, o.latency) < 3*sampleEvery:
		return fmt.Errorf("-sustain-for and -latency-for must be at least %v", 3*sampleEvery)
	}
	return nil
}

// run goes on after a part has failed, so that one miss does not hide the other figures.
func run(o options, names []string) (failures error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, name := range names {
		fmt.Printf("## %s\n\n", name)
		limited, cancel := context.WithTimeout(ctx, o.sustain+o.latency+time.Hour)
		if err := parts[name](limited, o); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
		cancel()
		fmt.Println()
	}
	return failures
}

// target says whether one was met.
func target(met bool, format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	if !met {
		fmt.Println("- Missed:", text)
		return errors.New("missed: " + text)
	}
	fmt.Println("- Met:", text)
	return nil
}

func mebibytes(bytes uint64) float64 { return float64(bytes) / (1 << 20) }

// Command stream runs five streaming workloads on Tideline and on Flink SQL, from
// the same JSON events in the same Kafka topics, and compares what they cost. A run
// counts only if both give the same rows. docs/internals/performance.md has the method.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/internal/storage/store"
)

type options struct {
	binary, against, flink, only, profiles string
	events, warmUp, rounds                 int
	timeout                                time.Duration
	flipMiniBatch, flipAlign               bool
}

// bench is one invocation.
type bench struct {
	options
	// prefix starts the names of all its topics.
	prefix, dir string
	log         store.Log
	sent        map[string]bool
}

func main() {
	var o options
	flag.StringVar(&o.binary, "tideline", "bin/tideline", "the program to measure")
	flag.StringVar(&o.against, "against", "", "another build of Tideline, to compare with in place of Flink")
	flag.StringVar(&o.flink, "flink", ".tools/flink", "the folder with Flink's jars and classes; empty to run Tideline alone, unchecked")
	flag.StringVar(&o.only, "only", "", "the workloads to run, with commas between: "+strings.Join(workloadNames(), ", "))
	flag.StringVar(&o.profiles, "profiles", "", "a folder for Tideline's CPU profiles")
	flag.IntVar(&o.events, "events", 10_000_000, "events in each workload")
	flag.IntVar(&o.warmUp, "warm-up", 1_000_000, "events on which Flink runs each job first, uncounted")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each side")
	flag.BoolVar(&o.flipMiniBatch, "flip-mini-batch", false, "give Flink the opposite of each workload's mini-batch setting")
	flag.BoolVar(&o.flipAlign, "flip-alignment", false, "give Flink the opposite of each workload's watermark alignment")
	flag.DurationVar(&o.timeout, "timeout", 2*time.Hour, "when to give up")
	flag.Parse()
	unknown := func(name string) bool { return !slices.Contains(workloadNames(), name) }
	if min(o.events, o.warmUp) < 1000 || o.rounds < 1 || o.only != "" && slices.ContainsFunc(strings.Split(o.only, ","), unknown) {
		fmt.Fprintln(os.Stderr, "give at least 1,000 events, one round, and only known workloads")
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench/stream:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	if _, err := rig.StackCPU("kafka"); err != nil {
		return err
	}
	b := &bench{options: o, prefix: "peers_" + strings.ToLower(rand.Text()[:8]) + ".", sent: map[string]bool{}}
	if b.dir, err = os.MkdirTemp("", "tideline-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rig.DropTopics(b.prefix), os.RemoveAll(b.dir)) }()
	stores, err := infra.Open(ctx, infra.Options{Project: "peers", Data: b.dir, Kafka: os.Getenv("TIDELINE_KAFKA")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stores.Close()) }()
	b.log = stores.Log
	if err := os.WriteFile(b.itemsFile(), itemsCSV(), 0o600); err != nil {
		return err
	}
	var results []result
	for _, w := range workloads {
		if o.only != "" && !slices.Contains(strings.Split(o.only, ","), w.name) {
			continue
		}
		r, err := b.compare(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		results = append(results, r)
	}
	if o.flink != "" || o.against != "" {
		report(o.events, results)
	}
	return nil
}

func (b *bench) itemsFile() string { return filepath.Join(b.dir, "items.csv") }

// compare runs the two sides in turn.
func (b *bench) compare(ctx context.Context, w workload) (r result, err error) {
	r.workload = w
	if err := b.send(ctx, w.input, b.prefix, b.events); err != nil {
		return r, err
	}
	var runPeer func() (cost, []string, error)
	if b.against != "" {
		runPeer = func() (cost, []string, error) { return b.runTideline(ctx, b.against, w) }
	} else if b.flink != "" {
		peer, failed := b.warmFlink(ctx, w)
		if failed != nil {
			return r, failed
		}
		defer func() { err = errors.Join(err, peer.close()) }()
		runPeer = func() (cost, []string, error) { return peer.run(ctx, b.prefix) }
	}
	for range b.rounds {
		ours, ourRows, err := b.runTideline(ctx, b.binary, w)
		if err != nil {
			return r, err
		}
		fmt.Fprintf(os.Stderr, "%s: %s\n", w.name, ours)
		if runPeer == nil {
			continue
		}
		theirs, theirRows, err := runPeer()
		if err != nil {
			return r, err
		}
		fmt.Fprintf(os.Stderr, "%s: %s\n", w.name, theirs)
		if err := sameRows(ourRows, theirRows); err != nil {
			return r, err
		}
		r.ours, r.theirs, r.rows = append(r.ours, ours), append(r.theirs, theirs), len(ourRows)
	}
	return r, nil
}

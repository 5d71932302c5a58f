// Command stream runs streaming workloads on Tideline, Flink SQL, Kafka Streams and ClickHouse
// alone, from the same JSON events in the same Kafka topics, and compares what they cost. A run
// counts only if all give the same rows. docs/internals/performance.md has the method.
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
	binary, against, peers, tools, only, profiles string
	events, warmUp, rounds                        int
	timeout                                       time.Duration
	flipMiniBatch, flipAlign                      bool
}

// bench is one invocation.
type bench struct {
	options
	// prefix starts the names of all its topics.
	prefix, dir string
	log         store.Log
	sent        map[string]bool
	outputs     int
}

func main() {
	var o options
	flag.StringVar(&o.binary, "tideline", "bin/tideline", "the program to measure")
	flag.StringVar(&o.against, "against", "", "another build of Tideline, to compare with in place of the peers")
	flag.StringVar(&o.peers, "peers", "flink,streams,clickhouse", "what to compare with; empty to run Tideline alone, unchecked")
	flag.StringVar(&o.tools, "peers-dir", ".tools", "where the jars and classes of flink and streams are")
	flag.StringVar(&o.only, "only", "", "the workloads to run, with commas between: "+strings.Join(workloadNames(), ", "))
	flag.StringVar(&o.profiles, "profiles", "", "a folder for Tideline's CPU profiles")
	flag.IntVar(&o.events, "events", 10_000_000, "events in each workload")
	flag.IntVar(&o.warmUp, "warm-up", 1_000_000, "events on which a JVM runs each job first, uncounted")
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
		results = append(results, r...)
	}
	for len(results) > 0 {
		engine := results[0].theirs[0].engine
		same := func(r result) bool { return r.theirs[0].engine == engine }
		report(slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !same(r) }))
		results = slices.DeleteFunc(results, same)
	}
	return nil
}

func (b *bench) itemsFile() string { return filepath.Join(b.dir, "items.csv") }

// peer is another engine, ready for one workload.
type peer interface {
	// run reads the topics to their ends, and gives the canonical rows.
	run(context.Context, topics) (cost, []string, error)
	Close() error
}

var openers = map[string]func(*bench, context.Context, workload) (peer, error){
	"flink": (*bench).openFlink, "streams": (*bench).openStreams, "clickhouse": (*bench).openHouse, "build": (*bench).openBuild,
}

// peersOf names the chosen peers that can run a workload.
func (b *bench) peersOf(w workload) []string {
	if b.against != "" {
		return []string{"build"}
	}
	return slices.DeleteFunc(append([]string{"flink"}, w.others...), func(name string) bool { return !slices.Contains(strings.Split(b.peers, ","), name) })
}

// compare runs Tideline and each peer in turn.
func (b *bench) compare(ctx context.Context, w workload) (results []result, err error) {
	from, err := b.send(ctx, w.input, b.prefix, b.events)
	if err != nil {
		return nil, err
	}
	var peers []peer
	for _, name := range b.peersOf(w) {
		p, failed := openers[name](b, ctx, w)
		if failed != nil {
			return nil, failed
		}
		defer func() { err = errors.Join(err, p.Close()) }()
		peers, results = append(peers, p), append(results, result{workload: w, events: from.events})
	}
	for range b.rounds {
		ours, ourRows, err := build{b, b.binary, w}.run(ctx, from)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "%s: %s\n", w.name, ours)
		for i, p := range peers {
			theirs, theirRows, err := p.run(ctx, from)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(os.Stderr, "%s: %s\n", w.name, theirs)
			if err := sameRows(ourRows, theirRows); err != nil {
				return nil, fmt.Errorf("%s: %w", theirs.engine, err)
			}
			r := &results[i]
			r.ours, r.theirs, r.rows = append(r.ours, ours), append(r.theirs, theirs), len(ourRows)
		}
	}
	return results, nil
}

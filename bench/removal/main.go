// Command removal times a trace, an unload and an erase against a rebuild, on the shop example. It checks
// that the rebuild then changes no total. docs/internals/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/models/examples"
)

var (
	binary  = flag.String("tideline", "bin/tideline", "the program to measure")
	days    = flag.Int("days", 90, "published days")
	events  = flag.Int("events", 200_000, "events a day")
	only    = flag.String("only", "trace,unload,erase", "the commands to time")
	servers = flag.Bool("real", false, "use the servers of make stack-up")
	timeout = flag.Duration("timeout", 2*time.Hour, "when to give up")
)

func main() {
	if flag.Parse(); *days < 3 || *events < 1000 {
		fmt.Fprintln(os.Stderr, "give at least three days and 1,000 events")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench/removal:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	files, err := examples.Open("shop")
	if err != nil {
		return err
	}
	return rig.WithServer(ctx, *binary, files, rig.Stores(*servers), nil, func(s *rig.Server) error {
		chosen, err := fill(ctx, s)
		if err != nil {
			return err
		}
		return compare(ctx, s, chosen)
	})
}

// cost is the time that a command takes, and the server's CPU time meanwhile.
type cost struct {
	command   string
	wall, cpu time.Duration
}

func measure(ctx context.Context, s *rig.Server, args ...string) (cost, error) {
	before, err := s.Usage()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	output, _, err := s.Command(ctx, args...)
	if err != nil {
		return cost{}, err
	}
	wall := time.Since(began)
	after, err := s.Usage()
	fmt.Fprintf(os.Stderr, "%s took %.2f s: %.200s\n", args[0], wall.Seconds(), strings.Join(strings.Fields(output), " "))
	return cost{args[0], wall, after.CPU - before.CPU}, err
}

func compare(ctx context.Context, s *rig.Server, t targets) error {
	var costs []cost
	for _, args := range [][]string{
		{"trace", "dws_sales_minute", "--from", t.minute.Format(time.RFC3339), "--to", t.minute.Add(time.Minute).Format(time.RFC3339), "--json"},
		{"unload", t.load, "--yes"},
		{"erase", fmt.Sprint("member_id=", t.buyer), "--yes"},
		{"erase", fmt.Sprint("member_id=", t.regular), "--yes"},
	} {
		if !slices.Contains(strings.Split(*only, ","), args[0]) {
			continue
		}
		c, err := measure(ctx, s, args...)
		if costs = append(costs, c); err != nil {
			return err
		}
	}
	rebuild, err := checkedRebuild(ctx, s)
	if err != nil {
		return err
	}
	fmt.Printf("| On %d days of %d events | Time, s | Share of a rebuild | Server CPU, s | Share |\n|---|---|---|---|---|\n", *days, *events)
	for _, c := range append(costs, rebuild) {
		fmt.Printf("| `%s` | %.2f | %.3f | %.2f | %.3f |\n", c.command, c.wall.Seconds(), c.wall.Seconds()/rebuild.wall.Seconds(), c.cpu.Seconds(), c.cpu.Seconds()/rebuild.cpu.Seconds())
	}
	return nil
}

func checkedRebuild(ctx context.Context, s *rig.Server) (cost, error) {
	before, err := totals(ctx, s)
	if err != nil {
		return cost{}, err
	}
	rebuild, err := measure(ctx, s, "rebuild")
	if err != nil {
		return cost{}, err
	}
	after, err := totals(ctx, s)
	if err == nil && after != before {
		err = fmt.Errorf("the totals were\n%s\nand after the rebuild are\n%s", before, after)
	}
	return rebuild, err
}

func totals(ctx context.Context, s *rig.Server) (string, error) {
	var all strings.Builder
	for _, table := range []string{"dws_sales_minute", "dws_category_day", "dws_funnel_day", "dws_net_revenue_day", "dws_new_buyers_day", "dws_visits"} {
		if err := s.Get(ctx, "/v1/tables/"+table+"?by=&format=csv", &all); err != nil {
			return "", err
		}
	}
	return all.String(), nil
}

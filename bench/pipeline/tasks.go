package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

// tasks sends so little that the cost is that of the epochs, which every task takes part in.
func tasks(ctx context.Context, o options) error {
	table := "| Partitions | Tideline, cores | Kafka | ClickHouse |\n|---|---|---|---|\n"
	for _, o.partitions = range []int{4, 16, 32} {
		err := withLive(ctx, o, newTraffic(5*o.perRequest, o.perRequest, o.latency), func(l *live) error {
			before, errBefore := l.spent()
			errSend := l.send(ctx)
			after, errAfter := l.spent()
			if err := errors.Join(errBefore, errSend, errAfter); err != nil {
				return err
			}
			cores := func(i int) float64 { return (after[i] - before[i]).Seconds() / time.Since(l.start).Seconds() }
			table += fmt.Sprintf("| %d | %.2f | %.2f | %.2f |\n", o.partitions, cores(0), cores(1), cores(3))
			return l.verify(ctx)
		})
		if err != nil {
			return err
		}
	}
	fmt.Print(table)
	return nil
}

func setPartitions(p *rig.Project, partitions int) error {
	name := filepath.Join(p.Dir, "tideline.yaml")
	config, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return os.WriteFile(name, bytes.Replace(config, []byte("    time:"), fmt.Appendf(nil, "    partitions: %d\n    time:", partitions), 1), 0o600)
}

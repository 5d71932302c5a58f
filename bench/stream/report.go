package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

// cost is what one run took. cpu and peak are the engine's own.
type cost struct {
	engine                      string
	cpu, wall                   time.Duration
	peak                        uint64
	archiver, kafka, clickHouse time.Duration
}

func (c cost) String() string {
	return fmt.Sprintf("%s took %.1f CPU-s, %.1f s and %d MiB; archiver %.1f, Kafka %.1f, ClickHouse %.1f CPU-s",
		c.engine, c.cpu.Seconds(), c.wall.Seconds(), c.peak>>20, c.archiver.Seconds(), c.kafka.Seconds(), c.clickHouse.Seconds())
}

// chargeServers adds what the servers use while work runs.
func (c *cost) chargeServers(work func() error) error {
	add := func(sign time.Duration) error {
		kafka, kafkaErr := rig.StackCPU("kafka")
		house, houseErr := rig.StackCPU("clickhouse")
		c.kafka, c.clickHouse = c.kafka+sign*kafka, c.clickHouse+sign*house
		return errors.Join(kafkaErr, houseErr)
	}
	return errors.Join(add(-1), work(), add(1))
}

type result struct {
	workload
	ours, theirs []cost
	events, rows int
}

func sample(runs []cost, figure func(cost) float64) (s rig.Sample) {
	for _, c := range runs {
		s = append(s, figure(c))
	}
	return s
}

// report prints the results against one peer.
func report(results []result) {
	peak := func(c cost) float64 { return float64(c.peak >> 20) }
	fmt.Printf("Against %s\n\n", results[0].theirs[0].engine)
	fmt.Println("| Workload | Events | Equal rows | Tideline, thousand events per CPU-s | the peer | Ratio | with the archiver and servers |" +
		" Tideline, peak MiB | the peer |\n|---|---|---|---|---|---|---|---|---|")
	product, withServers, bounded := 1.0, 1.0, 0.0
	all := func(c cost) float64 { return (c.cpu + c.archiver + c.kafka + c.clickHouse).Seconds() }
	for _, r := range results {
		rate := func(c cost) float64 { return float64(r.events) / c.cpu.Seconds() / 1000 }
		ours, theirs := sample(r.ours, rate), sample(r.theirs, rate)
		ratio, whole := ours.Median()/theirs.Median(), sample(r.theirs, all).Median()/sample(r.ours, all).Median()
		if !r.onDisk {
			product, withServers, bounded = product*ratio, withServers*whole, bounded+1
		}
		fmt.Printf("| %s | %d | %d | %s | %s | %.2f | %.2f | %s | %s |\n", r.title, r.events, r.rows, ours.Spread(0), theirs.Spread(0), ratio, whole,
			sample(r.ours, peak).Spread(0), sample(r.theirs, peak).Spread(0))
	}
	if fmt.Println(); bounded > 1 {
		fmt.Printf("Without the workloads whose state is on disk, the geometric mean of the ratios is %.1f, or %.1f with the archiver and servers.\n\n",
			math.Pow(product, 1/bounded), math.Pow(withServers, 1/bounded))
	}
	fmt.Println("| Workload | Tideline, CPU-s | archiver | Kafka | ClickHouse | wall s | the peer, CPU-s | Kafka | wall s |\n|---|---|---|---|---|---|---|---|---|")
	for _, r := range results {
		fmt.Printf("| %s |", r.title)
		for _, s := range []rig.Sample{
			sample(r.ours, func(c cost) float64 { return c.cpu.Seconds() }),
			sample(r.ours, func(c cost) float64 { return c.archiver.Seconds() }),
			sample(r.ours, func(c cost) float64 { return c.kafka.Seconds() }),
			sample(r.ours, func(c cost) float64 { return c.clickHouse.Seconds() }),
			sample(r.ours, func(c cost) float64 { return c.wall.Seconds() }),
			sample(r.theirs, func(c cost) float64 { return c.cpu.Seconds() }),
			sample(r.theirs, func(c cost) float64 { return c.kafka.Seconds() }),
			sample(r.theirs, func(c cost) float64 { return c.wall.Seconds() }),
		} {
			fmt.Printf(" %.1f |", s.Median())
		}
		fmt.Println()
	}
	fmt.Println()
}

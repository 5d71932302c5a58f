package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/api"
)

//go:embed project
var joinProject embed.FS

const megabyte = 1e6

// takeovers has a front process for ingest and queries, and between takeovers one worker with every task.
type takeovers struct {
	project       *rig.Project
	front, worker *rig.Server
	orders        *orders
	disks         int // how many data folders workers have had
	standbys      int
}

// successor says which worker takes over.
type successor int

const (
	sameDisk successor = iota
	newDisk
	running // a second one, which has first taken its share of the tasks
)

// outcome holds one kind of takeover's figures. The CPU and memory are those of the worker that took over.
type outcome struct{ seconds, restoredMB, cpu, residentMB rig.Sample }

func measureTakeovers(ctx context.Context, o options) (err error) {
	ctx, cancel := context.WithTimeout(ctx, o.takeoverTimeout)
	defer cancel()
	files, err := fs.Sub(joinProject, "project")
	if err != nil {
		return err
	}
	t := new(takeovers)
	if t.project, err = rig.NewProject(o.binary, files, rig.Real); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.project.Close()) }()
	state, err := t.fill(ctx, o)
	if err != nil {
		return err
	}
	fmt.Printf("\n%d orders wait in a join: %.0f MB of state in four tasks. Each time runs from the signal until a query shows\n", t.orders.sent, state/megabyte)
	fmt.Printf("payments, sent after it, joined in every task. Median and range of %d.\n\n", o.rounds)
	fmt.Println("| What ends | Producing again, s | Restored, MB | Successor's CPU, s | Successor's memory, MB |\n|---|--:|--:|--:|--:|")
	for _, kind := range []struct {
		name   string
		signal syscall.Signal
		next   successor
	}{
		{"the only worker, by `kill -9`; it is started again on its disk", syscall.SIGKILL, sameDisk},
		{"the only worker, by `kill -9`; a new one is then started", syscall.SIGKILL, newDisk},
		{"one of two workers, by `kill -9`", syscall.SIGKILL, running},
		{"one of two workers, by SIGTERM", syscall.SIGTERM, running},
	} {
		var out outcome
		for range o.rounds {
			if err := t.takeOver(ctx, kind.signal, kind.next, &out); err != nil {
				return fmt.Errorf("%s: %w\n%s", kind.name, err, t.worker.Log())
			}
		}
		fmt.Printf("| %s | %s | %s | %s | %s |\n", kind.name, out.seconds.Spread(1), out.restoredMB.Spread(0), out.cpu.Spread(1), out.residentMB.Spread(0))
	}
	return t.measureStandbys(ctx, o.rounds)
}

// fill starts the processes, and sends orders until the state is as large as asked. It returns its size.
func (t *takeovers) fill(ctx context.Context, o options) (state float64, err error) {
	if t.worker, err = t.startWorker(ctx, newDisk); err != nil {
		return 0, err
	}
	if t.front, err = t.project.Up(ctx, "--role", "ingest,serving"); err != nil {
		return 0, err
	}
	t.orders = &orders{client: api.Client{URL: t.front.URL}, at: time.Now().UnixMilli(), note: o.note}
	goal := float64(o.stateMB) * megabyte
	for count := 10_000; state < goal; count = int((goal-state)/state*float64(t.orders.sent)) + 10_000 {
		if err := t.orders.send(ctx, count); err != nil {
			return 0, err
		}
		if _, _, err := t.front.Command(ctx, "wait"); err != nil {
			return 0, err
		}
		figures, err := t.front.Metrics(ctx, "tideline_speed_state_bytes")
		if err != nil {
			return 0, err
		}
		state = figures[0]
	}
	return state, t.orders.probe(ctx)
}

func (t *takeovers) startWorker(ctx context.Context, on successor) (*rig.Server, error) {
	if on != sameDisk {
		t.disks++
	}
	return t.startOnDisk(ctx, t.disks)
}

func (t *takeovers) startOnDisk(ctx context.Context, disk int) (*rig.Server, error) {
	return t.project.Up(ctx, "--role", "speed", "--standbys", strconv.Itoa(t.standbys), "--data", filepath.Join(t.project.Scratch, "worker"+strconv.Itoa(disk)))
}

// takeOver ends the worker.
func (t *takeovers) takeOver(ctx context.Context, signal syscall.Signal, next successor, out *outcome) (err error) {
	var worker *rig.Server
	var before, after work
	if next == running {
		if worker, before, err = t.addWorker(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := t.worker.Stop(signal); err != nil {
		return err
	}
	if next != running {
		if worker, err = t.startWorker(ctx, next); err != nil {
			return err
		}
	}
	t.worker = worker
	if err := t.orders.probe(ctx); err != nil {
		return err
	}
	out.seconds = append(out.seconds, time.Since(began).Seconds())
	if after, err = workOf(ctx, worker); err != nil {
		return err
	}
	out.restoredMB = append(out.restoredMB, (after.restored-before.restored)/megabyte)
	out.cpu, out.residentMB = append(out.cpu, (after.CPU-before.CPU).Seconds()), append(out.residentMB, float64(after.Peak)/megabyte)
	return nil
}

func (t *takeovers) addWorker(ctx context.Context) (s *rig.Server, done work, err error) {
	if s, err = t.startWorker(ctx, running); err != nil {
		return nil, done, err
	}
	if err = awaitMetric(ctx, s, "tideline_speed_restores_total", 2); err == nil {
		err = t.orders.probe(ctx)
	}
	if err == nil {
		done, err = workOf(ctx, s)
	}
	return s, done, err
}

// work is what a worker has done so far.
type work struct {
	rig.Usage
	restored float64 // bytes
}

func workOf(ctx context.Context, s *rig.Server) (work, error) {
	usage, err := s.Usage()
	if err != nil {
		return work{}, err
	}
	figures, err := s.Metrics(ctx, "tideline_speed_restored_bytes_total")
	if err != nil {
		return work{}, err
	}
	return work{Usage: usage, restored: figures[0]}, nil
}

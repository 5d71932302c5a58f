package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing/fstest"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/models/examples"
	"github.com/tideline-data/tideline/models/examples/traffic"
)

const (
	day = calendar.Day(20514) // 2026-03-02
	// margin is how much of the days before and after is in the lake, as at 02:00.
	margin = 2 * calendar.Hour
	// A visit makes a little more than eventsPerVisit, not counting repeats.
	eventsPerVisit  = 3
	eventsPerMember = 20
)

// shop is the example on the embedded stores, with the day in its lake.
type shop struct {
	*rig.Project
	plan    *plan.Project
	data    string
	memory  int
	profile string
}

// wholeHistory lists the example's models that depend on all days, and not only on the one that is measured.
var wholeHistory = []string{"dws_funnel_day", "dws_net_revenue_day", "dws_new_buyers_day", "dws_region_day"}

// shopFiles returns the example's configuration and its other models.
func shopFiles() (fs.FS, error) {
	example, err := examples.Open("shop")
	if err != nil {
		return nil, err
	}
	paths, err := fs.Glob(example, "models/*.sql")
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for _, path := range append(paths, "tideline.yaml") {
		files[path] = &fstest.MapFile{}
		if files[path].Data, err = fs.ReadFile(example, path); err != nil {
			return nil, err
		}
	}
	config := files["tideline.yaml"]
	for _, model := range wholeHistory {
		delete(files, "models/"+model+".sql")
		config.Data = regexp.MustCompile(`  `+model+`:\n(    .*\n)*`).ReplaceAll(config.Data, nil)
	}
	return files, nil
}

// openShop generates the lake, unless an earlier invocation has.
func openShop(ctx context.Context, o options) (_ *shop, err error) {
	files, err := shopFiles()
	if err != nil {
		return nil, err
	}
	home, err := filepath.Abs(filepath.Join(o.dir, strconv.Itoa(o.events)))
	if err != nil {
		return nil, err
	}
	s := &shop{data: filepath.Join(home, "data"), memory: o.memory, profile: o.profile}
	if s.plan, err = models.LoadFS(files); err != nil {
		return nil, err
	}
	if s.Project, err = rig.NewProject(o.binary, files, rig.Embedded); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	s.Dir = filepath.Join(home, "project") // under its own name, which the stores remember
	whole := filepath.Join(home, "whole")
	if _, err := os.Stat(whole); !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	if err := errors.Join(os.RemoveAll(home), os.CopyFS(s.Dir, files)); err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "generating the lake in", home)
	if err := s.generate(ctx, o.events); err != nil {
		return nil, err
	}
	return s, os.WriteFile(whole, nil, 0o600)
}

// with runs use against a server with one role.
func (s *shop) with(ctx context.Context, role string, use func(*rig.Server) error) error {
	server, err := s.Up(ctx, "--data", s.data, "--role", role, "--batch-memory", strconv.Itoa(s.memory), "--cpu-profile", s.profile)
	if err != nil {
		return err
	}
	return errors.Join(use(server), server.Close())
}

// generate sends the events through ingest, and leaves the speed layer out.
func (s *shop) generate(ctx context.Context, events int) error {
	if err := s.with(ctx, "speed", func(*rig.Server) error { return nil }); err != nil { // this role deploys the plan
		return err
	}
	return s.with(ctx, "ingest", func(server *rig.Server) error {
		from, to := s.plan.Zone.Start(day)-margin, s.plan.Zone.Start(day+1)+margin
		feeder := traffic.Feeder{Client: api.Client{URL: server.URL}, Shop: traffic.NewShop(1, s.plan.Zone, from, float64(events)/eventsPerVisit/24)}
		feeder.Shop.Members = events / eventsPerMember
		step := calendar.DayLength / int64(max(events/30_000, 24))
		for at := from; at < to; {
			at = min(at+step, to)
			if err := feeder.Until(ctx, at); err != nil {
				return err
			}
		}
		_, _, err := server.Command(ctx, "batch", "--day", (day - 2).String()) // it waits for the archive
		return err
	})
}

// compute publishes the day into an empty warehouse, on a server that does nothing else.
func (s *shop) compute(ctx context.Context) (took cost, err error) {
	if err := errors.Join(os.RemoveAll(filepath.Join(s.data, "warehouse")), os.RemoveAll(filepath.Join(s.data, "cache"))); err != nil {
		return took, err
	}
	err = s.with(ctx, "ingest", func(server *rig.Server) (err error) {
		// A server's first run waits to see whether speed is at work. That day has no events.
		if _, _, err := server.Command(ctx, "batch", "--day", (day - 2).String()); err != nil {
			return err
		}
		took, err = measure(server.Pid(), func() error {
			_, _, err := server.Command(ctx, "batch", "--day", day.String())
			return err
		})
		return err
	})
	return took, err
}

// measure gives the time that work takes, and what a process uses in it.
func measure(pid int, work func() error) (cost, error) {
	if err := rig.ResetPeak(pid); err != nil {
		return cost{}, err
	}
	before, err := rig.UsageOf(pid)
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	wall := time.Since(began)
	after, err := rig.UsageOf(pid)
	return cost{wall: wall, cpu: after.CPU - before.CPU, peak: after.Peak}, err
}

package main

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"testing/fstest"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

// build is a program of Tideline's.
type build struct {
	*bench
	program  string
	workload workload
}

func (b *bench) openBuild(_ context.Context, w workload) (peer, error) {
	return build{b, b.against, w}, nil
}

func (build) Close() error { return nil }

// run starts a new project on the filled topics. One process does ingest, speed,
// the sink and queries, and is charged from its start; another archives.
func (b build) run(ctx context.Context, from topics) (c cost, rows []string, err error) {
	binary, w := b.program, b.workload
	project, err := newProject(binary, w, from.prefix)
	if err != nil {
		return c, nil, err
	}
	defer func() { err = errors.Join(err, project.Close()) }()
	flags := []string{"--role", "intake,speed"}
	if b.profiles != "" && binary == b.binary {
		flags = append(flags, "--cpu-profile", filepath.Join(b.profiles, w.name+".prof"))
	}
	var worker *rig.Server
	var answer bytes.Buffer
	query := func() error { return worker.Get(ctx, "/v1/tables/"+w.model+"?format=csv&limit=100000000", &answer) }
	err = c.chargeServers(func() error {
		began := time.Now()
		if worker, err = project.Up(ctx, flags...); err != nil {
			return err
		}
		archiver, err := project.Up(ctx, "--role", "archive")
		if err == nil {
			err = b.drain(ctx, worker, w)
		}
		if err == nil && w.finished {
			err = query()
		}
		if err != nil {
			return errors.Join(err, errors.New(worker.Log()))
		}
		used, err := worker.Usage()
		archived, archiveErr := archiver.Usage()
		c.engine, c.cpu, c.wall, c.peak, c.archiver = filepath.Base(binary), used.CPU, time.Since(began), used.Peak, archived.CPU
		return errors.Join(err, archiveErr)
	})
	if err != nil || len(b.peersOf(w)) == 0 {
		return c, nil, err
	}
	if !w.finished {
		if err := query(); err != nil {
			return c, nil, err
		}
	}
	if _, err := answer.ReadString('\n'); err != nil { // the header
		return c, nil, err
	}
	rows, err = canonical(&answer)
	return c, rows, err
}

func newProject(binary string, w workload, prefix string) (*rig.Project, error) {
	config, configErr := render("workloads/"+w.input.name+".yaml", map[string]string{"PREFIX": prefix})
	model, modelErr := render("workloads/"+w.name+"/model.sql", nil)
	if err := errors.Join(configErr, modelErr); err != nil {
		return nil, err
	}
	files := fstest.MapFS{"tideline.yaml": {Data: []byte(config)}, "models/" + w.model + ".sql": {Data: []byte(model)}}
	return rig.NewProject(binary, files, rig.Real)
}

// drain returns once every event is taken in, and then every window is closed and visible.
func (b *bench) drain(ctx context.Context, worker *rig.Server, w workload) error {
	steps := [][]string{{"wait"}, {"advance", "now"}, {"wait"}}
	if w.name == "enrich" {
		steps = [][]string{{"load", "dim_items", b.itemsFile(), "--day", "2026-02-01"}, {"wait"}}
	}
	for _, step := range steps {
		if _, _, err := worker.Command(ctx, step...); err != nil {
			return err
		}
	}
	return nil
}

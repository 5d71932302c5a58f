package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

//go:embed peers.py shop.sql
var scripts embed.FS

// script prepares a command of peers.py.
func (s *shop) script(ctx context.Context, python string, args ...string) (*exec.Cmd, error) {
	dir := filepath.Join(s.Scratch, "scripts")
	if err := os.CopyFS(dir, scripts); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	start := strconv.FormatInt(s.plan.Zone.Start(day), 10)
	return exec.CommandContext(ctx, python, append([]string{filepath.Join(dir, "peers.py"), filepath.Join(s.data, "lake"), day.String(), start}, args...)...), nil
}

// peer is Spark or DuckDB, in a process that computes the day whenever it is sent a line.
type peer struct {
	version, output string
	pid             int // of the process that does the work
	process         *rig.Peer
}

func startPeer(engine, python string, s *shop) (*peer, error) {
	p := &peer{output: filepath.Join(s.Scratch, engine)}
	cmd, err := s.script(context.Background(), python, engine, p.output)
	if err != nil {
		return nil, err
	}
	if p.process, err = rig.LaunchPeer(cmd, p.output+".log"); err != nil {
		return nil, fmt.Errorf("start %s: %w", engine, err)
	}
	if err := p.await(); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// await returns when the peer is idle.
func (p *peer) await() error {
	var reply struct {
		Version string
		Pid     int
	}
	if err := json.NewDecoder(p.process.Replies).Decode(&reply); err != nil {
		return fmt.Errorf("%w\n%s", err, p.process.Log())
	}
	p.version, p.pid = reply.Version, reply.Pid
	return nil
}

func (p *peer) compute(context.Context) (cost, error) {
	if err := errors.Join(os.RemoveAll(p.output), os.Mkdir(p.output, 0o750)); err != nil {
		return cost{}, err
	}
	return measure(p.pid, func() error {
		if _, err := fmt.Fprintln(p.process.Orders); err != nil {
			return err
		}
		return p.await()
	})
}

// close ends the script. Spark's JVM ends with it.
func (p *peer) close() error { return p.process.Close() }

// findings is the size of a day on which all engines agree.
type findings struct{ Events, Rows, Models int }

// compareFolders sets the CSV files in the first folder against the Parquet files in each other.
func compareFolders(ctx context.Context, python string, s *shop, folders []string) (found findings, err error) {
	cmd, err := s.script(ctx, python, append([]string{"compare"}, folders...)...)
	if err != nil {
		return found, err
	}
	printed, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return found, fmt.Errorf("compare the results: %s", failed.Stderr)
	} else if err != nil {
		return found, err
	}
	return found, json.Unmarshal(printed, &found)
}

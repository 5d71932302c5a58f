package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/api"
)

var (
	//go:embed project
	embedded embed.FS
	//go:embed peer.py
	peer string
	//go:embed hits.sql
	hits string
)

// table is the source ods_hits, filled, on a running server.
type table struct {
	project *rig.Project
	server  *rig.Server
	home    string
	// common is the hash that the most rows have.
	common string
}

// openTable loads the rows, unless an earlier invocation has.
func openTable(ctx context.Context) (_ *table, err error) {
	files, err := fs.Sub(embedded, "project")
	if err != nil {
		return nil, err
	}
	t := &table{}
	if t.home, err = filepath.Abs(filepath.Join(*dir, strconv.Itoa(*rows))); err != nil {
		return nil, err
	}
	if t.project, err = rig.NewProject(*binary, files, rig.Embedded); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.project.Close())
		}
	}()
	made, note := t.project.Dir, filepath.Join(t.home, "common")
	t.project.Dir = filepath.Join(t.home, "project") // under its first name, which the stores remember
	common, err := os.ReadFile(note)
	if errors.Is(err, fs.ErrNotExist) {
		if err = errors.Join(os.RemoveAll(t.home), os.CopyFS(t.project.Dir, os.DirFS(made))); err == nil {
			common, err = t.fill(ctx)
		}
		if err == nil {
			err = os.WriteFile(note, common, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	t.common = string(bytes.TrimSpace(common))
	t.server, err = t.up(ctx, "--cpu-profile", *profile)
	return t, err
}

// up gives queries 3 GiB, as the one with a group for each row needs over 1.
func (t *table) up(ctx context.Context, flags ...string) (*rig.Server, error) {
	return t.project.Up(ctx, append(flags, "--data", filepath.Join(t.home, "data"), "--memory", "16GiB")...)
}

func (t *table) fill(ctx context.Context) (common []byte, err error) {
	fmt.Fprintln(os.Stderr, "generating the lake in", t.home)
	file := filepath.Join(t.project.Scratch, "hits.parquet")
	if common, err = runPeer(ctx, "generate", strings.ReplaceAll(hits, "$ROWS", strconv.Itoa(*rows)), file); err != nil {
		return nil, err
	}
	s, err := t.up(ctx)
	if err != nil {
		return nil, err
	}
	for _, command := range [][]string{{"load", "ods_hits", file, "--strict"}, {"wait"}} {
		if _, _, err := s.Command(ctx, command...); err != nil {
			return nil, err
		}
	}
	return common, s.Close()
}

func runPeer(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, *python, append([]string{"-c", peer}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}

func (t *table) askDuckDB(ctx context.Context, sql string) (o outcome, err error) {
	printed, err := runPeer(ctx, "query", filepath.Join(t.home, "data", "lake", "ods_hits", "dt=*", "*.parquet"), sql, strconv.Itoa(1+*rounds))
	if err == nil {
		err = json.Unmarshal(printed, &o)
	}
	return o, err
}

func (t *table) askTideline(ctx context.Context, sql string) (o outcome, err error) {
	body, err := json.Marshal(map[string]string{"sql": sql})
	if err != nil {
		return o, err
	}
	for range 1 + *rounds {
		began := time.Now()
		reply, err := api.Client{URL: t.server.URL}.Do(ctx, http.MethodPost, "/v1/sql?format=csv&limit=1000000", nil, bytes.NewReader(body))
		if err != nil {
			return o, err
		}
		all, err := csv.NewReader(reply.Body).ReadAll()
		if err := errors.Join(err, reply.Body.Close()); err != nil {
			return o, err
		}
		o.Seconds, o.Rows = append(o.Seconds, time.Since(began).Seconds()), all[1:]
	}
	return o, nil
}

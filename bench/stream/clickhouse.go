package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/retry"
)

// house is ClickHouse alone: its Kafka engine, a table of events and a materialised view.
type house struct {
	clickhouse.Conn
	workload workload
}

func (*bench) openHouse(_ context.Context, w workload) (peer, error) {
	conn, err := rig.ClickHouse()
	return house{conn, w}, err
}

func (h house) run(ctx context.Context, from topics) (c cost, rows []string, err error) {
	database := "peer_" + strings.ToLower(rand.Text()[:10])
	script, err := render("workloads/"+h.workload.name+"/clickhouse.sql", map[string]string{
		"DATABASE": database, "KAFKA": os.Getenv("TIDELINE_KAFKA"), "PREFIX": from.prefix,
	})
	if err := errors.Join(err, h.Exec(ctx, "CREATE DATABASE "+database)); err != nil {
		return c, nil, err
	}
	defer func() { err = errors.Join(err, h.Exec(context.WithoutCancel(ctx), "DROP DATABASE "+database+" SYNC")) }()
	var answer []struct {
		Line string `ch:"line"`
	}
	began := time.Now()
	err = c.chargeServers(func() error {
		for statement := range strings.SplitSeq(script, ";\n") {
			if err := h.Exec(ctx, statement); err != nil {
				return err
			}
		}
		for counted := uint64(0); counted < uint64(from.events); retry.Sleep(ctx, 500*time.Millisecond) {
			if err := h.QueryRow(ctx, "SELECT sum(views) FROM "+database+".minutes").Scan(&counted); err != nil {
				return err
			}
		}
		return h.Select(ctx, &answer, "SELECT line FROM "+database+".answer")
	})
	if err != nil {
		return c, nil, err
	}
	c.wall, c.cpu, c.clickHouse = time.Since(began), c.clickHouse, 0
	var lines bytes.Buffer
	for _, row := range answer {
		lines.WriteString(row.Line + "\n")
	}
	rows, err = canonical(&lines)
	return c, rows, errors.Join(err, h.QueryRow(ctx, "SELECT 'ClickHouse ' || version()").Scan(&c.engine))
}

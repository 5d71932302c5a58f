package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/models/examples/traffic"
)

const eventsAVisit, visitsAMember = 3.15, 3

// targets are all of the middle day: the load of its payments, the minute of one of them, a member who ordered, and
// one who is in the snapshot too. The shop's traffic makes the latter a regular.
type targets struct {
	load           string
	minute         time.Time
	buyer, regular int64
}

// loader loads files that it writes to a folder.
type loader struct {
	*rig.Server
	dir string
}

func (l loader) load(ctx context.Context, table string, content []byte, flags ...string) (id string, err error) {
	path := filepath.Join(l.dir, table)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return "", err
	}
	output, _, err := l.Command(ctx, append([]string{"load", table, path, "--json"}, flags...)...)
	if err != nil {
		return "", err
	}
	var report struct{ Load string }
	err = json.Unmarshal([]byte(output), &report)
	return report.Load, err
}

// fill loads a file for each source and day, and publishes the days.
func fill(ctx context.Context, s *rig.Server) (t targets, err error) {
	zone, err := calendar.LoadZone("Asia/Shanghai")
	if err != nil {
		return t, err
	}
	l := loader{Server: s}
	if l.dir, err = os.MkdirTemp("", "tideline-files-"); err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(l.dir)) }()
	end := zone.DayOf(time.Now().UnixMicro())
	first, visits := end-calendar.Day(*days), float64(*events)/eventsAVisit
	snapshots := traffic.Snapshots(first)
	for name, rows := range snapshots {
		if _, err := l.load(ctx, name, rows, "--day", first.String()); err != nil {
			return t, err
		}
	}
	shop := traffic.NewShop(1, zone, zone.Start(first), visits/24)
	shop.Members = int(visits) * *days / visitsAMember
	for day := first; day < end; day++ {
		for source, lines := range shop.Until(zone.Start(day + 1)) {
			id, err := l.load(ctx, source, lines)
			if err == nil && day == (first+end)/2 {
				err = t.choose(source, id, lines, snapshots["dim_members"])
			}
			if err != nil {
				return t, err
			}
		}
	}
	for _, args := range [][]string{{"wait", "--timeout", "1h"}, {"batch", "--from", first.String(), "--to", end.String()}, {"wait"}} {
		if _, err := measure(ctx, s, args...); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (t *targets) choose(source, load string, lines, members []byte) error {
	var event struct {
		Member int64 `json:"member_id"`
		PaidAt int64 `json:"paid_at"`
	}
	all := bytes.Split(bytes.TrimSpace(lines), []byte("\n"))
	for _, line := range all[len(all)/2:] {
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("read an event of %s: %w", source, err)
		}
		if source == traffic.Payments {
			t.load, t.minute = load, time.UnixMilli(event.PaidAt).UTC().Truncate(time.Minute)
			return nil
		}
		if source != traffic.Orders || t.regular != 0 {
			return nil
		}
		if t.buyer == 0 {
			t.buyer = event.Member
		} else if event.Member != t.buyer && bytes.Contains(members, fmt.Appendf(nil, "\n%d,", event.Member)) {
			t.regular = event.Member
		}
	}
	return nil
}

//go:build duckdb

package oracle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

// trial takes a server and DuckDB through one history.
type trial struct {
	*recorder
	history history
	truth   *truth
	server  *harness.Server
	second  *harness.Server
	total   *tally

	deployed bool
	// recomputed is set once speed has started again, after which it may lack published days.
	recomputed bool
	// published has the days that must be batch's.
	published []string
	// loads has those whose rows count.
	loads []fileLoad
}

func (r *trial) run() {
	r.deployed = !r.history.has(deploy)
	r.server.Write(r.history.files(r.deployed))
	if r.history.seed%2 == 0 {
		r.server.Flags = []string{"--batch-memory", "1"}
	}
	r.server.Start()
	for _, s := range r.history.snapshots {
		r.load(s)
	}
	for n := range eventDays { // so that speed pins every day now
		r.server.Send(daysSource, fmt.Sprintf(`{"t": "%s 12:00:00", "k": %d, "g": "a"}`, r.history.date(n), markerKey))
	}
	r.wait()
	for i, s := range r.history.steps {
		r.step = i
		r.do(s)
		r.total.steps.Add(1)
		if !s.unchecked || i == len(r.history.steps)-1 {
			r.check(s)
		}
	}
}

func (r *trial) wait() { r.server.Run("wait", "--timeout", "2m") }

func (r *trial) do(s step) {
	switch s.action {
	case send, backfill:
		r.send(s)
	case load:
		r.load(s.snapshot)
	case publish:
		r.server.Run("batch", "--day", s.day)
		r.published = append(r.published, s.day)
		r.reconcile(s.day)
	case restate:
		r.server.Run("batch", "--stale")
	case reconcile:
		if slices.Contains(r.published, s.day) {
			r.reconcile(s.day)
		}
	case advance:
		r.server.Run("advance", s.day)
	case crash, restart, deploy:
		r.restart(s)
	case scale:
		r.scale()
	case replay, rebuild:
		r.server.Run(string(s.action))
		r.recomputed = true
	case unload, replace:
		r.takeBack(s)
	case remove:
		r.delete(s.removal)
	case erase:
		r.erase(s.removal)
	case audit:
		r.server.Run("batch", "--from", r.history.date(0), "--to", r.history.date(eventDays))
		for n := range eventDays {
			r.published = append(r.published, r.history.date(n))
			r.reconcile(r.history.date(n))
		}
	}
}

func (r *trial) send(s step) {
	size := s.size
	if s.action == backfill || s.inFiles {
		size = len(s.events)
	}
	for events := range slices.Chunk(s.events, size) {
		for _, source := range r.history.sources {
			switch own := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.source != source }); {
			case len(own) == 0:
			case s.action == backfill && source.name != versionsDimension:
				r.loadFile(own, "--backfill")
			case s.inFiles:
				r.loadFile(own)
			default:
				r.server.Send(source.name, encodeAll(own)...)
				r.truth.add(own, "")
			}
		}
	}
}

func (r *trial) load(s snapshot) {
	r.server.Load(s.dimension, "snapshot.jsonl", strings.Join(s.lines, "\n"), "--day", s.day)
	r.truth.load(s)
}

func (r *trial) restart(s step) {
	if s.action == crash {
		r.server.Kill()
	} else {
		r.server.Stop()
	}
	if s.action == deploy {
		if r.second != nil {
			r.scale()
		}
		r.deployed, r.recomputed = true, true
		r.server.Write(r.history.files(true))
	}
	r.server.Env = append(r.server.Env, fmt.Sprint("GOMAXPROCS=", s.size))
	r.server.Start()
}

// scale moves tasks between processes, which only the real stores allow.
func (r *trial) scale() {
	switch {
	case r.second != nil:
		r.second.Kill()
		r.second = nil
	case slices.ContainsFunc(r.server.Env, func(variable string) bool { return strings.HasPrefix(variable, "TIDELINE_KAFKA=") }):
		r.second = r.server.Another("--role", "speed")
		r.second.Start()
	}
}

// reconcile requires all to be explained. A model may be passed over only for a reason
// that the history gives: speed has started again, or a snapshot has changed since.
func (r *trial) reconcile(day string) {
	result := r.server.Try("reconcile", "--day", day, "--json")
	if result.Status == 0 {
		return
	}
	var report struct{ Models []json.RawMessage }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		r.fail(unreconciled, nil, "%s: %s%s", day, result.Stdout, result.Stderr)
	}
	excused := false
	for _, text := range report.Models {
		var m struct{ Model, Status string }
		switch err := json.Unmarshal(text, &m); {
		case m.Status == "match" || m.Status == "explained":
		case err == nil && m.Status == "skipped" && (r.recomputed || r.observe().stale[day]):
			excused = true
		default:
			r.fail(unreconciled, r.history.relation(m.Model), "%s: %.1500s", day, strings.Join(strings.Fields(string(text)), " "))
		}
	}
	if !excused {
		r.fail(unreconciled, nil, "%s: %.3000s", day, result.Stdout)
	}
}

//go:build duckdb

package oracle

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// removal is what a step takes out. Its seed chooses a load, and what replaces that.
type removal struct {
	seed uint64
	// flags are those of a delete from source, and sql says the same to DuckDB.
	source, sql string
	flags       []string
	// key is the value of k that is erased.
	key int
	// killAfter, if not 0, is when the server is killed during a first attempt.
	killAfter time.Duration
}

// fileLoad is one run of tideline load.
type fileLoad struct {
	id     string
	events []event
}

// withRemovals returns a history's steps with some removals among them.
func (g *generator) withRemovals(h history) []step {
	steps := slices.Clone(h.steps)
	for i := range steps {
		steps[i].inFiles = steps[i].action == send && g.chance(40)
	}
	for range 1 + g.IntN(3) {
		s := step{action: pick(g.dice, unload, replace, remove), variant: g.IntN(variants), removal: removal{seed: g.Uint64() | 1}}
		if s.action == remove {
			g.chooseRows(&s.removal, pick(g.dice, h.sources...))
		}
		if s.action != replace && g.chance(25) {
			s.removal.killAfter = time.Duration(1+g.IntN(1500)) * time.Millisecond
		}
		steps = slices.Insert(steps, 1+g.IntN(len(steps)-1), s)
	}
	if g.chance(60) {
		s := step{action: erase, variant: g.IntN(variants), removal: removal{seed: g.Uint64() | 1, key: g.IntN(4)}}
		steps = slices.Insert(steps, 1+g.IntN(len(steps)-1), s)
	}
	return steps
}

func (g *generator) chooseRows(r *removal, s *source) {
	r.source, r.sql = s.name, fmt.Sprint("id % 4 = ", g.IntN(4)) // a change log's deletes may have no other value
	r.flags = []string{"--where", r.sql}
	if s.format != "json" {
		return
	}
	condition, bounds := pick(g.dice, r.sql, g.condition(""), "k = 0", "n > 15"), url.Values{}
	period := g.period(bounds, "t")
	if bounds.Get("from") == bounds.Get("to") {
		bounds, period = nil, "true"
	}
	r.sql, r.flags = "("+condition+") AND "+period, []string{"--where", condition}
	for _, name := range []string{"from", "to"} {
		if bounds.Has(name) {
			r.flags = append(r.flags, "--"+name, bounds.Get(name))
		}
	}
}

func encodeAll(events []event) (lines []string) {
	for _, e := range events {
		lines = append(lines, e.encode())
	}
	return lines
}

// loadFile loads events of one source.
func (r *trial) loadFile(events []event, flags ...string) {
	var report struct {
		Load     string
		Accepted int
	}
	text := r.server.Load(events[0].source.name, "events.jsonl", strings.Join(encodeAll(events), "\n")+"\n", append(flags, "--strict", "--json")...)
	require.NoError(r, json.Unmarshal([]byte(text), &report))
	require.Equal(r, len(events), report.Accepted, text)
	r.loads = append(r.loads, fileLoad{report.Load, events})
	r.truth.add(events, report.Load)
}

// takeBack unloads or replaces one of the loads, if there is any.
func (r *trial) takeBack(s step) {
	if len(r.loads) == 0 {
		return
	}
	g := &generator{dice: dice{rand.New(rand.NewPCG(s.removal.seed, 0))}}
	at := g.IntN(len(r.loads))
	old := r.loads[at]
	r.loads, r.recomputed = slices.Delete(r.loads, at, at+1), true
	r.truth.db.runf("DELETE FROM events WHERE load = %s", quote(old.id))
	if s.action == replace {
		r.loadFile(g.mended(old.events), "--replace", old.id, "--yes")
		return
	}
	r.interrupt(s.removal, "/v1/loads/"+old.id+"/unload", nil)
	if result := r.server.Try("unload", old.id, "--yes"); s.removal.killAfter == 0 || !strings.Contains(result.Stderr, "unloaded already") {
		require.Zero(r, result.Status, result.Stderr)
	}
	if g.chance(30) {
		r.loadFile(old.events)
	}
}

// mended returns a file's events with some changed and some left out.
func (g *generator) mended(old []event) (events []event) {
	for i, e := range old {
		if g.chance(30) {
			e.record = g.changed(e.record)
		}
		if i == 0 || g.chance(80) {
			events = append(events, e)
		}
	}
	return events
}

func (r *trial) delete(d removal) {
	r.recomputed = true
	request := map[string]any{"all": true}
	for flag := range slices.Chunk(d.flags, 2) {
		request[flag[0][2:]] = flag[1]
	}
	r.interrupt(d, "/v1/sources/"+d.source+"/delete", request)
	var report struct{ Rows int }
	require.NoError(r, json.Unmarshal([]byte(r.server.Run(append([]string{"delete", d.source, "--all", "--yes", "--json"}, d.flags...)...)), &report))
	rows := "FROM events WHERE source = " + quote(d.source) + " AND " + d.sql
	deleted := r.truth.db.run("SELECT id " + rows)
	r.truth.db.run("DELETE " + rows)
	if d.killAfter == 0 {
		require.Len(r, deleted.Rows, report.Rows)
	}
}

// erase takes a value of k out of every source and snapshot. A change log's row goes with all its
// versions, unless a later one has given it another value.
func (r *trial) erase(d removal) {
	r.recomputed = true
	r.server.Run("erase", fmt.Sprint("k=", d.key), "--all", "--yes")
	r.truth.db.runf("DELETE FROM snapshots WHERE k = %d", d.key)
	for _, s := range r.history.sources {
		own := "events WHERE source = " + quote(s.name)
		matches := fmt.Sprintf("coalesce(k = %d AND NOT (deleted AND %t), false)", d.key, s.format == "debezium")
		theirs := fmt.Sprintf(`id IN (SELECT id FROM %s AND (%s OR NOT deleted AND NOT (unchanged AND k IS NULL))
GROUP BY id HAVING last(%[2]s ORDER BY position, seq))`, own, matches)
		r.truth.db.runf("DELETE FROM %s AND (%s OR %t AND %s)", own, matches, s.format != "json", theirs)
	}
}

// interrupt kills the server during a request, if the removal says so, and starts it again.
func (r *trial) interrupt(d removal, path string, request map[string]any) {
	if d.killAfter == 0 {
		return
	}
	body, err := json.Marshal(request)
	require.NoError(r, err)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _, _ = r.server.Request(http.MethodPost, path, http.Header{"Content-Type": {"application/json"}}, string(body)) // it may or may not get through
	}()
	time.Sleep(d.killAfter)
	r.server.Kill()
	<-ended
	r.server.Start()
}

//go:build duckdb

package oracle

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// history is a project and what happens to it. It is plain data, and any of its steps,
// events and unread models can be left out, which is how a failure is made smaller.
type history struct {
	almanac
	seed       uint64
	sources    []*source
	dimensions []dimension
	// relations has all that is made by SQL, each after its inputs.
	relations []*relation
	// snapshots are loaded before anything else.
	snapshots []snapshot
	steps     []step
}

type action string

const (
	send      action = "send"
	backfill  action = "backfill"
	load      action = "load a snapshot"
	publish   action = "publish"
	restate   action = "publish the stale days"
	reconcile action = "reconcile"
	advance   action = "advance"
	crash     action = "crash"
	restart   action = "restart"
	scale     action = "start or kill a second process" // on real stores
	deploy    action = "deploy the later models"
	replay    action = "replay"
	rebuild   action = "rebuild"
	unload    action = "unload"
	replace   action = "load with --replace"
	remove    action = "delete"
	erase     action = "erase"
	audit     action = "publish all, and ask batch and ad hoc"
)

type step struct {
	action
	events   []event
	snapshot snapshot
	removal  removal
	day      string
	// size is the most events in a request, or the number of processors after a restart.
	size int
	// inFiles sends the events with tideline load.
	inFiles bool
	// unchecked goes on to the next step while the server is still at work.
	unchecked bool
	// variant chooses which of its questions each model is asked.
	variant int
}

func generate(db *duck, seed uint64) history {
	g := &generator{dice: dice{rand.New(rand.NewPCG(seed, 0))}}
	var err error
	g.almanac, err = places[seed%uint64(len(places))].almanac()
	require.NoError(db.t, err)
	g.teach(db)
	g.dimensions = g.dice.dimensions()
	h := history{almanac: g.almanac, seed: seed, sources: g.sources(), dimensions: g.dimensions}
	for _, m := range h.dimensions {
		for _, n := range g.Perm(eventDays + 3)[:1+g.IntN(4)] {
			h.snapshots = append(h.snapshots, g.snapshot(m, n-3))
		}
	}
	events := g.events(h.sources, *perSource)
	h.steps = g.steps(events)

	// Models are chosen by what they give on all events.
	truth := newTruth(db, h)
	truth.add(events, "")
	truth.computeInputs()
	h.relations = g.project(db, h.sources)
	h.steps = g.withRemovals(h)
	return h
}

func (g *generator) steps(events []event) (steps []step) {
	most := len(events) / 3
	for len(events) > 0 {
		n := min(len(events), 1+g.IntN(pick(g.dice, most, most, most, 4)))
		steps = append(steps, step{action: pick(g.dice, send, send, send, send, backfill), events: events[:n], size: pick(g.dice, 3, 20, 1000)})
		events = events[n:]
		if g.chance(25) {
			steps[len(steps)-1].unchecked = true
			steps = append(steps, g.interlude(pick(g.dice, crash, crash, publish, scale)))
		}
		for g.chance(45) {
			steps = append(steps, g.interlude(pick(g.dice, publish, publish, publish, publish, load, load, load, restate, reconcile, advance, crash, restart, scale)))
		}
	}
	for _, rare := range []action{deploy, pick(g.dice, replay, rebuild)} {
		if g.chance(25) {
			steps = slices.Insert(steps, 1+g.IntN(len(steps)), g.interlude(rare))
		}
	}
	steps = append(steps, step{action: audit})
	for i := range steps {
		steps[i].variant = i % variants
	}
	return steps
}

func (g *generator) interlude(a action) step {
	s := step{action: a}
	switch a {
	case load:
		s.snapshot = g.snapshot(pick(g.dice, g.dimensions...), g.IntN(eventDays+1)-1)
	case publish, reconcile:
		s.day = g.date(g.IntN(eventDays))
	case advance:
		s.day = g.date(pick(g.dice, 2, eventDays, 40))
	case crash, restart, deploy:
		s.size = 1 + g.IntN(4)
	default:
	}
	return s
}

func (h history) has(actions ...action) bool {
	return slices.ContainsFunc(h.steps, func(s step) bool { return slices.Contains(actions, s.action) })
}

// String has all that is needed to do the same by hand.
func (h history) String() string {
	var text strings.Builder
	files := h.files(true)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "--- %s\n%s\n", name, strings.TrimSpace(files[name]))
	}
	for _, r := range h.relations {
		if r.later && h.has(deploy) {
			fmt.Fprintf(&text, "%s is one of the later models\n", r.name)
		}
	}
	for _, s := range h.snapshots {
		fmt.Fprintf(&text, "first, %s\n", s)
	}
	for i, s := range h.steps {
		fmt.Fprintf(&text, "%d. %s\n", i+1, s)
		for _, e := range s.events {
			fmt.Fprintf(&text, "   %s %s\n", e.source.name, e.encode())
		}
	}
	return text.String()
}

func (s step) String() string {
	text := strings.TrimSpace(string(s.action) + " " + s.day)
	if s.action == load {
		text += ": " + s.snapshot.String()
	}
	if s.inFiles {
		text += " as files"
	}
	if s.removal.seed != 0 {
		text += fmt.Sprintf(" %+v", s.removal)
	}
	if s.size > 0 {
		text += fmt.Sprintf(" (size %d)", s.size)
	}
	if s.unchecked {
		text += ", and do not wait"
	}
	return text
}

package server

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/speed"
)

const (
	// stallAfter is well over what a takeover needs.
	stallAfter = 45 * time.Second
	// stallGrace is time for a layer that was merely idle to take in an event that has just come.
	stallGrace = 4 * time.Second
)

// pulse remembers when the speed layer last made progress. A part that fails says so itself,
// but only this shows that no process runs it at all.
type pulse struct {
	mu      sync.Mutex
	offsets map[string]int64 // in the ledger, of each job's progress, which a long epoch also writes
	moved   time.Time
}

// still returns for how long no job has moved.
func (p *pulse) still(state *ledger.State, now time.Time) time.Duration {
	offsets := map[string]int64{}
	if view, err := catalog.Read(state); err == nil { // status reports a catalog that it cannot read
		for id := range view.Jobs {
			offsets[id] = state.Version(path.Dir(catalog.ProgressKey(id)))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved.IsZero() || !maps.Equal(offsets, p.offsets) {
		p.offsets, p.moved = offsets, now
	}
	return now.Sub(p.moved)
}

func (s *Server) speedStill() time.Duration { return s.pulse.still(s.Env.Ledger.State(), s.Env.Now()) }

func (s *Server) takePulse(ctx context.Context) {
	for s.speedStill(); retry.Sleep(ctx, 5*time.Second); {
		s.speedStill()
	}
}

// speedStatus adds a problem if the layer is behind and stands still with no reason given.
func (s *Server) speedStatus(ctx context.Context) (speed.Status, error) {
	status, err := s.Speed.Status(ctx)
	behind := slices.ContainsFunc(status.Models, func(m speed.ModelStatus) bool { return m.Lag > 0 })
	if err != nil || !behind || len(status.Problems) > 0 {
		return status, err
	}
	for began := time.Now(); s.speedStill() >= stallAfter && retry.Sleep(ctx, 100*time.Millisecond); {
		if time.Since(began) >= stallGrace {
			status.Problems = append(status.Problems,
				fmt.Sprintf("speed is behind and has not moved for %s: check that a process has the speed role", s.speedStill().Round(time.Second)))
			break
		}
	}
	return status, nil
}

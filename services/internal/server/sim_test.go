//go:build sim

package server

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/serving"
)

var (
	firstSeed = flag.Uint64("seed", 1, "that of the first simulation")
	simFaults = flag.Int64("faults", 4000, "run simulations until this many faults have struck")
	simLogs   = flag.Bool("logs", false, "show the faults, and what the processes log")
)

// faultsOf gives some seeds time for compactions, and for the deletes that come five minutes after.
func faultsOf(seed uint64) int64 {
	if seed%8 == 0 {
		return 600
	}
	return 100
}

// TestSimulation runs whole servers over shared embedded stores, on synctest's clock, while they crash
// and pause and their calls to the stores go wrong. A seed fixes the events and which faults are
// chosen. Where those strike also depends on Go's scheduler.
func TestSimulation(t *testing.T) {
	// All are in one bubble, since libraries keep channels in global pools.
	synctest.Test(t, func(t *testing.T) {
		var faults int64
		seed, began := *firstSeed, time.Now()
		for ; faults < *simFaults && !t.Failed(); seed++ {
			faults += simulate(t, seed)
		}
		t.Logf("%d faults in seeds %d to %d, and %s on the clock", faults, *firstSeed, seed-1, time.Since(began).Round(time.Second))
	})
}

type simulation struct {
	t      *testing.T
	seed   uint64
	dir    string
	real   store.Stores
	logger *slog.Logger
	faults atomic.Int64
	strays sync.WaitGroup // late calls

	partitions atomic.Int64 // in the project's files
	processes  [2]atomic.Pointer[process]
}

// process is one run of a server.
type process struct {
	*line
	routes atomic.Pointer[http.Handler] // nil while it starts
	life   context.Context
	end    func()
}

func simulate(t *testing.T, seed uint64) (faults int64) {
	s := &simulation{t: t, seed: seed, dir: t.TempDir(), logger: slog.New(slog.DiscardHandler)}
	if *simLogs {
		s.logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	slog.SetDefault(s.logger)
	var err error
	s.real, err = infra.Open(t.Context(), infra.Options{Project: "sim", Data: filepath.Join(s.dir, "stores")})
	require.NoError(t, err)
	defer func() {
		for i := range s.processes {
			s.processes[i].Load().end()
		}
		s.strays.Wait()
		assert.NoError(t, s.real.Close())
		assert.NoError(t, os.RemoveAll(s.dir))
	}()
	_, err = s.real.Log.Foreign(t.Context(), "payments", topicPartitions)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(seed, 0))
	s.partitions.Store(1 + random.Int64N(5))
	for i := range s.processes {
		s.start(i, random.Uint64())
	}
	shop := newShop(s)
	stop := shop.open()
	defer stop()
	for s.faults.Load() < faultsOf(seed) && !t.Failed() {
		s.strike(random)
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
	}
	for i := range s.processes {
		l := s.processes[i].Load().line
		l.mu.Lock()
		clear(l.armed)
		l.mu.Unlock()
	}
	if stop(); !t.Failed() {
		shop.verify()
	}
	return s.faults.Load()
}

func (s *simulation) data(i int) string { return filepath.Join(s.dir, fmt.Sprint(i)) }

func (s *simulation) start(i int, seed uint64) {
	l := &line{simulation: s, random: rand.New(rand.NewPCG(seed, 0)), armed: map[string]mishap{}}
	l.session, l.expire = context.WithCancel(context.Background())
	life, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	p := &process{line: l, life: life, end: func() {
		l.mu.Lock()
		l.cut = true
		l.mu.Unlock()
		stop()
		running.Wait()
	}}
	s.processes[i].Store(p)
	config := Config{Stores: infra.Options{Data: s.data(i)}, Roles: Roles, BatchMemory: 16 << 20, Logger: s.logger.With("process", i)}
	project := shopProject(s.t, s.partitions.Load())
	running.Go(func() {
		for retry.Sleep(life, 100*time.Millisecond) {
			server, err := open(life, config, project, time.Now, func(context.Context, infra.Options) (store.Stores, error) { return l.stores(), nil })
			if err != nil {
				config.Logger.Info("cannot start", "error", err)
				continue
			}
			err = server.run(life, func(ctx context.Context) error {
				p.routes.Store(new(serving.Handler(server.Routes(), serving.Tokens{}, config.Logger)))
				<-ctx.Done()
				return nil
			})
			if life.Err() == nil {
				s.t.Errorf("seed %d: process %d has stopped by itself: %v", s.seed, i, err)
			}
			config.Logger.Info("stopped", "error", server.Close())
			return
		}
	})
}

// strike crashes or pauses a process, deploys more partitions, or arms some calls to go wrong.
func (s *simulation) strike(random *rand.Rand) {
	i := random.IntN(len(s.processes))
	p := s.processes[i].Load()
	switch n := random.IntN(100); {
	case n < 6:
		s.logger.Info("FAULT: crash", "process", i)
		if p.end(); n < 2 {
			assert.NoError(s.t, os.RemoveAll(s.data(i)))
		}
		s.start(i, random.Uint64())
	case n < 11:
		s.logger.Info("FAULT: pause", "process", i)
		p.pause(time.Duration(random.Int64N(int64(15 * time.Second))))
	case n == 11 && s.partitions.Load() < 9:
		s.logger.Info("FAULT: more partitions")
		s.partitions.Add(1)
		for i := range s.processes {
			s.processes[i].Load().end()
			s.start(i, random.Uint64())
			time.Sleep(time.Duration(random.Int64N(int64(5 * time.Second))))
		}
	default:
		name, m := calls[random.IntN(len(calls))], 1+mishap(random.IntN(int(mishaps-1)))
		s.logger.Info("FAULT: armed", "process", i, "call", name, "mishap", m)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.armed[name] = m
		return // it counts when it strikes
	}
	s.faults.Add(1)
}

// pause stops every call to the stores. If that is for long, the process's tasks go to others.
func (l *line) pause(length time.Duration) {
	const sessionTimeout = 4 * time.Second
	l.mu.Lock()
	l.resumed = make(chan struct{})
	l.mu.Unlock()
	time.Sleep(min(length, sessionTimeout))
	if length > sessionTimeout {
		l.expire()
		time.Sleep(length - sessionTimeout)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if length > sessionTimeout {
		l.session, l.expire = context.WithCancel(context.Background())
	}
	close(l.resumed)
	l.resumed = nil
}

// request gives a status of 503 if the process is not up, or ends meanwhile.
func (s *simulation) request(to int, method, path, key, body string) (status int, reply string) {
	p := s.processes[to%len(s.processes)].Load()
	routes := p.routes.Load()
	if routes == nil || p.life.Err() != nil {
		return http.StatusServiceUnavailable, "it is not up"
	}
	ctx, stop := context.WithTimeout(p.life, 2*time.Minute)
	defer stop()
	var content io.Reader = strings.NewReader(body)
	r, w := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, content), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Idempotency-Key", key)
	if (*routes).ServeHTTP(w, r); ctx.Err() != nil {
		return http.StatusServiceUnavailable, ctx.Err().Error()
	}
	return w.Code, w.Body.String()
}

// Package usercode knows the Go functions and processors that this program has
// registered, and their versions.
//
// A stream takes a row back by computing it again, so one version must see a job from
// its first event to its last. A plan names the versions that it was compiled with,
// and a program that has others does not run it.
package usercode

import (
	"fmt"
	"sync"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Processor is called with one key's events in order of time.
type Processor struct {
	// Takes are the input columns that it reads, and Gives those that it adds.
	Takes, Gives []column.Field
	// Start returns a key's state as Save gave it, or for "" as it is before any event.
	Start func(saved string) (State, error)
}

// State is what a processor remembers of one key. A call that fails has no effects.
type State interface {
	OnEvent(now int64, values []column.Value) (Effects, error)
	OnTimer(now int64, name string) (Effects, error)
	// Save reports false if Start could not make an equal state again.
	Save() (string, bool)
}

// Effects is what one call did.
type Effects struct {
	Rows   [][]column.Value
	Timers []Timer
}

// Timer replaces the key's timer of that name, or with Cancel only removes it.
type Timer struct {
	Name   string
	Due    int64
	Cancel bool
}

type entry struct {
	version   string
	processor *Processor
}

var (
	mu      sync.RWMutex
	entries = map[string]entry{}
)

// Register adds a processor, or for nil a function, for the life of the process.
func Register(name, version string, p *Processor) error {
	mu.Lock()
	defer mu.Unlock()
	if _, taken := entries[name]; taken {
		return fmt.Errorf("%s is already registered", name)
	}
	entries[name] = entry{version, p}
	return nil
}

// Find returns the version of what has this name, and the processor if it is one.
func Find(name string) (version string, p *Processor, found bool) {
	mu.RLock()
	defer mu.RUnlock()
	e, found := entries[name]
	return e.version, e.processor, found
}

// Check refuses a plan that was compiled with other versions than this program's.
func Check(p *plan.Project) error {
	for name, wanted := range p.Code() {
		if version, _, found := Find(name); found && version != wanted {
			return diag.New(diag.Waiting, "the deployed models use version %q of %s, and this program has %q", wanted, name, version).
				WithHint("run one build in every process; one with the speed role rebuilds the models")
		}
	}
	return nil
}

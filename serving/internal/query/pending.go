package query

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

const (
	// endsTTL is how long a source's ends stand for what other processes have acknowledged.
	endsTTL = 250 * time.Millisecond
	// A log that has not answered within endsTimeout is not asked again for endsPause.
	endsTimeout, endsPause = time.Second, 5 * time.Second
)

// Acknowledged says what ingest has taken in.
type Acknowledged interface {
	// Ends returns, for each partition, the offset past all that is acknowledged.
	Ends(ctx context.Context, s *plan.Source) ([]int64, error)
	// Commits counts the times that this process has acknowledged events of a source.
	Commits(source string) int64
}

// extent is how far an answer's rows go in a source: an offset for each partition.
type extent struct {
	source  *plan.Source
	offsets []int64
}

// sourceEnds remembers where a source's log ended.
type sourceEnds struct {
	last   atomic.Pointer[knownEnds]
	asking slow.Lock
}

type knownEnds struct {
	ends    []int64 // nil if the log did not answer
	commits int64
	expires time.Time
}

// pending reports whether any acknowledged event may lie beyond the extents.
func (e *Engine) pending(ctx context.Context, extents []extent) bool {
	for _, x := range extents {
		if e.Acknowledged != nil && e.beyond(ctx, x) {
			return true
		}
	}
	return false
}

// beyond asks the log only when what is known would say no, and may be out of date. Ends never fall.
func (e *Engine) beyond(ctx context.Context, x extent) bool {
	slot, found := e.ends.Get(x.source.Name)
	if !found {
		slot = &sourceEnds{}
		e.ends.Add(x.source.Name, slot)
	}
	began, commits := time.Now(), e.Acknowledged.Commits(x.source.Name)
	decides := func(k *knownEnds) bool {
		return k != nil && (k.ends != nil && k.exceed(x) || began.Before(k.expires) && (k.ends == nil || k.commits >= commits))
	}
	if k := slot.last.Load(); decides(k) {
		return k.exceed(x)
	}
	slot.asking.Lock()
	defer slot.asking.Unlock()
	if k := slot.last.Load(); decides(k) {
		return k.exceed(x)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), endsTimeout)
	defer cancel()
	k := &knownEnds{commits: commits, expires: time.Now().Add(endsTTL)}
	var err error
	if k.ends, err = e.Acknowledged.Ends(ctx, x.source); err != nil {
		e.env.Logger.Warn("cannot tell whether answers have all acknowledged events", "source", x.source.Name, "error", err)
		k.ends, k.expires = nil, time.Now().Add(endsPause)
	}
	slot.last.Store(k)
	return k.exceed(x)
}

func (k *knownEnds) exceed(x extent) bool {
	for partition, end := range k.ends {
		if end > 0 && (partition >= len(x.offsets) || x.offsets[partition] < end) {
			return true
		}
	}
	return k.ends == nil
}

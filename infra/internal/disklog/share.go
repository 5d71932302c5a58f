package disklog

import (
	"context"
	"slices"
	"strconv"

	"github.com/tideline-data/tideline/infra/internal/tasks"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// group is the calls of Share under one name, which are all in this process.
type group struct {
	members []*tasks.Set
}

// Share implements store.Log.
func (l *Log) Share(ctx context.Context, name string, n int, run func(ctx context.Context, task int)) error {
	member := tasks.NewSet(ctx, run)
	l.regroup(name, n, func(g *group) { g.members = append(g.members, member) })
	<-ctx.Done()
	l.regroup(name, n, func(g *group) {
		g.members = slices.DeleteFunc(g.members, func(m *tasks.Set) bool { return m == member })
	})
	member.Stop()
	return nil
}

func (l *Log) regroup(name string, n int, change func(*group)) {
	name += "/" + strconv.Itoa(n) // as on Kafka, calls that disagree on n are not one group
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.groups[name] == nil {
		l.groups[name] = new(group)
	}
	g := l.groups[name]
	change(g)
	for i, member := range g.members {
		var owned []int
		for task := i; task < n; task += len(g.members) {
			owned = append(owned, task)
		}
		member.Assign(owned)
	}
}

// ShareStateful implements store.Log. One process has all tasks' state, so none is followed.
func (l *Log) ShareStateful(ctx context.Context, name string, stateful store.StatefulTasks) error {
	return l.Share(ctx, name, stateful.N, stateful.Run)
}

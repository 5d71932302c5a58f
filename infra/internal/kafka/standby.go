package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/tideline-data/tideline/infra/internal/tasks"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// statefulHeartbeat is short, since a member hears of a rebalance only by a heartbeat, and a job stands still until then.
const statefulHeartbeat = 300 * time.Millisecond

// ShareStateful implements store.Log. Its topic has two partitions for each task: whoever is
// given partition i runs task i, and all who are given partition N+i follow it.
func (l *Log) ShareStateful(ctx context.Context, group string, stateful store.StatefulTasks) error {
	s := &standbys{StatefulTasks: stateful, parts: make([]part, stateful.N), rejoin: make(chan struct{}, 1)}
	s.set = tasks.NewSet(ctx, s.run)
	topic := store.Topic{Name: store.StatefulTopic(group), Partitions: 2 * stateful.N}
	return l.share(ctx, group, topic, &member{tasks: s.set, strategy: s, heartbeat: statefulHeartbeat, rejoin: s.rejoin})
}

// standbys is one member's side of the protocol, and the group's strategy if that member leads.
type standbys struct {
	store.StatefulTasks
	set    *tasks.Set
	parts  []part
	rejoin chan struct{}
}

type part struct {
	busy sync.Mutex // held by Run and by Follow
	warm atomic.Bool
}

func (s *standbys) run(ctx context.Context, partition int) {
	task := partition % s.N
	p := &s.parts[task]
	p.busy.Lock()
	defer p.busy.Unlock()
	if partition == task {
		s.Run(ctx, task)
		return
	}
	defer p.warm.Store(false)
	s.Follow(ctx, task, func() {
		if !p.warm.Swap(true) {
			select {
			case s.rejoin <- struct{}{}: // so that the group may move the task here
			default:
			}
		}
	})
}

func (*standbys) Name() string { return "tideline-standbys-1" }

func (*standbys) AssignmentData(string, map[string][]int32, int32) ([]byte, error) { return nil, nil }

func (s *standbys) SubscriptionUserData([]string) ([]byte, error) {
	select {
	case <-s.rejoin: // what asked for it is told now
	default:
	}
	m := tasks.Member{Standbys: s.Standbys}
	for _, partition := range s.set.Owned() {
		if partition < s.N {
			m.Running = append(m.Running, partition)
		} else if s.parts[partition-s.N].warm.Load() {
			m.Warm = append(m.Warm, partition-s.N)
		}
	}
	for task := range s.N {
		if s.Stored(task) {
			m.Stored = append(m.Stored, task)
		}
	}
	return json.Marshal(m)
}

func (s *standbys) Plan(joined map[string]sarama.ConsumerGroupMemberMetadata, _ map[string][]int32) (sarama.BalanceStrategyPlan, error) {
	members, plan := map[string]tasks.Member{}, sarama.BalanceStrategyPlan{}
	for id, metadata := range joined {
		var m tasks.Member
		if err := json.Unmarshal(metadata.UserData, &m); err != nil {
			return nil, fmt.Errorf("read what the member %s has: %w", id, err)
		}
		members[id] = m
	}
	for id, a := range tasks.Assign(s.N, members) {
		for _, task := range a.Run {
			plan.Add(id, joined[id].Topics[0], int32(task))
		}
		for _, task := range a.Follow {
			plan.Add(id, joined[id].Topics[0], int32(s.N+task))
		}
	}
	return plan, nil
}

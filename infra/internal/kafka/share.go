package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/tideline-data/tideline/infra/internal/remote"
	"github.com/tideline-data/tideline/infra/internal/tasks"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	sessionTimeout = 6 * time.Second // the least that a broker allows by default
	heartbeatEvery = time.Second
	leaveTimeout   = 2 * time.Second
)

var errStranded = errors.New("its coordinator has gone silent, and been replaced")

// Share implements store.Log. The tasks are the partitions of an empty topic,
// which a consumer group divides.
func (l *Log) Share(ctx context.Context, group string, n int, run func(ctx context.Context, task int)) error {
	if n < 1 {
		<-ctx.Done()
		return nil
	}
	topic := store.Topic{Name: fmt.Sprintf("share.v1.%s.%d", group, n), Partitions: n}
	return l.share(ctx, group, topic, &member{tasks: tasks.NewSet(ctx, run), strategy: sarama.NewBalanceStrategySticky(), heartbeat: heartbeatEvery})
}

func (l *Log) share(ctx context.Context, group string, topic store.Topic, m *member) error {
	m.name = l.name(topic.Name)
	// Membership outlasts ctx, so that the tasks drain before others take them.
	membership, leave := context.WithCancel(l.alive)
	var following sync.WaitGroup
	following.Go(func() {
		retry.Forever(membership, slog.Default(), "share the tasks of "+group, func(ctx context.Context) error {
			if err := l.Create(ctx, topic); err != nil {
				return err
			}
			return l.belong(ctx, m)
		})
	})
	<-ctx.Done()
	m.tasks.Stop()
	leave()
	following.Wait()
	m.end()
	return nil
}

func (l *Log) belong(ctx context.Context, m *member) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	line := remote.NewLine(l.alive)
	defer line.Cut()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(leaveTimeout, line.Cut) })
	defer stop()
	hosts := l.liveBrokers() // sarama starts at any of them, and would wait for a silent one
	if len(hosts) == 0 {
		hosts = l.Hosts
	}
	client, err := sarama.NewClient(hosts, m.configure(l.over(line)))
	if err != nil {
		return l.failure("join group "+m.name, err)
	}
	defer client.Close() //nolint:errcheck // it fails only when already closed
	group, err := sarama.NewConsumerGroupFromClient(m.name, client)
	if err != nil {
		return l.failure("join group "+m.name, err)
	}
	defer group.Close() //nolint:errcheck // if it cannot leave, its session expires
	watch, stopWatching := context.WithCancelCause(ctx)
	defer stopWatching(nil)
	watching.Go(func() {
		if l.awaitStranded(watch, client, m.name) {
			stopWatching(errStranded)
			line.Cut()
		}
	})
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{m.name}, m); err != nil {
			return l.failure("stay in group "+m.name, cmp.Or(context.Cause(watch), err))
		}
	}
	return nil
}

// awaitStranded returns true once a member keeps to a coordinator that has been replaced. sarama follows
// one that answers, but sends heartbeats to a silent one for minutes, and cannot rejoin until it has given up.
func (l *Log) awaitStranded(ctx context.Context, client sarama.Client, group string) bool {
	for strikes := 0; retry.Sleep(ctx, sessionTimeout); {
		// The member meets any failure here itself, and reports it.
		current, unknown := l.findCoordinator(ctx, group, sarama.CoordinatorGroup)
		if used, err := client.Coordinator(group); unknown != nil || err != nil || used.Addr() == current {
			strikes = 0
		} else if strikes++; strikes == 2 {
			return true
		}
	}
	return false
}

func (m *member) configure(c *sarama.Config) *sarama.Config {
	c.Metadata.Retry.Max, c.Metadata.Retry.Backoff = 10, 100*time.Millisecond
	c.Consumer.Offsets.AutoCommit.Enable = false
	c.Consumer.MaxWaitTime = m.heartbeat / 2 // a rebalance waits for the poll in progress
	group := &c.Consumer.Group
	group.Session.Timeout, group.Heartbeat.Interval = sessionTimeout, m.heartbeat
	group.Rebalance.Timeout = requestTimeout
	group.Rebalance.Retry.Max, group.Rebalance.Retry.Backoff = 30, 100*time.Millisecond
	group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{m.strategy}
	return c
}

// member keeps its tasks running between sessions, since a rebalance leaves most
// of them where they are, but not for longer than the group would wait for it.
type member struct {
	name      string
	tasks     *tasks.Set
	strategy  sarama.BalanceStrategy
	heartbeat time.Duration
	// rejoin, if set, asks for a rebalance.
	rejoin <-chan struct{}

	mu     sync.Mutex
	expiry *time.Timer // set between sessions
}

func (m *member) Setup(session sarama.ConsumerGroupSession) error {
	var owned []int
	for _, partition := range session.Claims()[m.name] {
		owned = append(owned, int(partition))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expiry = nil
	m.tasks.Assign(owned)
	return nil
}

// ConsumeClaim ends the session by returning.
func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, _ sarama.ConsumerGroupClaim) error {
	select {
	case <-session.Context().Done():
	case <-m.rejoin:
	}
	return nil
}

func (m *member) Cleanup(sarama.ConsumerGroupSession) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var expiry *time.Timer
	expiry = time.AfterFunc(sessionTimeout+2*heartbeatEvery, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.expiry == expiry {
			m.tasks.Assign(nil)
		}
	})
	m.expiry = expiry
	return nil
}

func (m *member) end() {
	m.mu.Lock()
	if m.expiry != nil {
		m.expiry.Stop()
	}
	m.mu.Unlock()
	m.tasks.Stop()
}

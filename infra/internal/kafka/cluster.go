package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"
)

// ask sends a request to the first broker that answers.
func ask[Request, Response any](ctx context.Context, l *Log, call func(*sarama.Broker, *Request) (*Response, error), request *Request) (*Response, error) {
	addresses := l.liveBrokers()
	for _, seed := range l.Hosts {
		if !slices.Contains(addresses, seed) {
			addresses = append(addresses, seed)
		}
	}
	var last error
	for _, address := range addresses {
		response, err := send(ctx, l.pool, address, call, request)
		if err == nil {
			return response, nil
		}
		last = err
		if ctx.Err() != nil {
			break
		}
	}
	return nil, fmt.Errorf("%w: %w", errNoBroker, last)
}

func (l *Log) liveBrokers() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.brokers)
}

func (l *Log) findCoordinator(ctx context.Context, name string, kind sarama.CoordinatorType) (address string, err error) {
	response, err := ask(ctx, l, (*sarama.Broker).FindCoordinator, &sarama.FindCoordinatorRequest{Version: 2, CoordinatorKey: name, CoordinatorType: kind})
	if err != nil {
		return "", err
	}
	if response.Err != sarama.ErrNoError {
		return "", response.Err
	}
	return response.Coordinator.Addr(), nil
}

// distrust has every call look again for what a broker was in charge of. One that
// has gone silent would otherwise cost a timeout for each partition and writer in turn.
func (l *Log) distrust(address string) {
	l.failures.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.brokers = slices.DeleteFunc(l.brokers, func(known string) bool { return known == address })
	maps.DeleteFunc(l.leaders, func(_ place, at leader) bool { return at.address == address })
}

// leader is the broker that leads a partition. Fetches name its epoch, because a
// broker that has lost the lead would otherwise answer from its own copy, which may be behind.
type leader struct {
	address string
	epoch   int32
	topic   sarama.Uuid
}

func metadataRequest(topics []string) *sarama.MetadataRequest {
	// A nil list would ask for every topic.
	return &sarama.MetadataRequest{Version: 10, Topics: append([]string{}, topics...)}
}

// metadata describes the cluster and some topics, and notes their leaders.
func (l *Log) metadata(ctx context.Context, topics ...string) (*sarama.MetadataResponse, error) {
	response, err := ask(ctx, l, (*sarama.Broker).GetMetadata, metadataRequest(topics))
	if err == nil {
		l.note(response)
	}
	return response, err
}

// refresh asks one broker for the leaders of all topics in use.
func (l *Log) refresh(ctx context.Context, address string) error {
	l.mu.Lock()
	topics := slices.Collect(maps.Keys(l.lineages))
	l.mu.Unlock()
	response, err := send(ctx, l.pool, address, (*sarama.Broker).GetMetadata, metadataRequest(topics))
	if err == nil {
		l.note(response)
	}
	return err
}

func (l *Log) note(cluster *sarama.MetadataResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The order stays, so that answers go on coming from one broker and do not step back in time.
	var live []string
	for _, b := range cluster.Brokers {
		if live = append(live, b.Addr()); !slices.Contains(l.brokers, b.Addr()) {
			l.brokers = append(l.brokers, b.Addr())
		}
	}
	l.brokers = slices.DeleteFunc(l.brokers, func(address string) bool { return !slices.Contains(live, address) })
	for _, t := range cluster.Topics {
		if errors.Is(t.Err, sarama.ErrUnknownTopicOrPartition) {
			delete(l.lineages, t.Name)
		} else if len(t.Partitions) > 0 {
			l.noteLineage(t)
		}
		for _, p := range t.Partitions {
			at := place{t.Name, p.ID}
			if known := l.leaders[at]; known.topic != t.Uuid || known.epoch <= p.LeaderEpoch {
				l.leaders[at] = leader{address: addressOf(cluster, p.Leader), epoch: p.LeaderEpoch, topic: t.Uuid}
			}
		}
	}
}

func addressOf(cluster *sarama.MetadataResponse, id int32) string {
	for _, b := range cluster.Brokers {
		if b.ID() == id {
			return b.Addr()
		}
	}
	return ""
}

func (l *Log) knownLeader(p place) leader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leaders[p]
}

// forgetLeader makes the next call look the leader up again.
func (l *Log) forgetLeader(p place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.leaders, p)
}

func (l *Log) leader(ctx context.Context, p place) (leader, error) {
	if known := l.knownLeader(p); known.address != "" {
		return known, nil
	}
	cluster, err := l.metadata(ctx, p.topic)
	if err != nil {
		return leader{}, err
	}
	if known := l.knownLeader(p); known.address != "" {
		return known, nil
	}
	for _, t := range cluster.Topics {
		if t.Err != sarama.ErrNoError {
			return leader{}, t.Err
		}
		if p.index >= 0 && int(p.index) < len(t.Partitions) {
			return leader{}, sarama.ErrLeaderNotAvailable
		}
	}
	return leader{}, sarama.ErrUnknownTopicOrPartition
}

// atLeader persists in calling try with a partition's leader.
func (l *Log) atLeader(ctx context.Context, verb string, p place, try func(leader) error) error {
	return l.persist(ctx, verb+" "+p.String(), func() error {
		at, err := l.leader(ctx, p)
		if err == nil {
			err = try(at)
		}
		if err != nil && ctx.Err() == nil {
			l.forgetLeader(p)
		}
		return err
	})
}

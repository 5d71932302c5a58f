package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// wanted is a topic under its name in Kafka.
type wanted struct {
	store.Topic
	foreign bool
}

// shape is a topic as the cluster has it.
type shape struct{ partitions, replicas int }

// Create implements store.Log.
func (l *Log) Create(ctx context.Context, topics ...store.Topic) error {
	all := make([]wanted, len(topics))
	for i, t := range topics {
		all[i].Topic, all[i].Name = t, l.name(t.Name)
	}
	shapes, err := l.ensure(ctx, all)
	if err != nil {
		return err
	}
	for _, t := range all {
		if t.Grow && shapes[t.Name].partitions < t.Partitions {
			if err := l.grow(ctx, t.Topic); err != nil {
				return err
			}
		}
	}
	return l.adopt(ctx, shapes)
}

// grow adds partitions to a topic, and waits until the cluster shows them.
func (l *Log) grow(ctx context.Context, t store.Topic) error {
	return l.persist(ctx, "add partitions to "+t.Name, func() error {
		cluster, err := l.metadata(ctx, t.Name)
		if err != nil || len(cluster.Topics) == 1 && len(cluster.Topics[0].Partitions) >= t.Partitions {
			return err
		}
		controller := addressOf(cluster, cluster.ControllerID)
		if controller == "" {
			return sarama.ErrNotController
		}
		request := &sarama.CreatePartitionsRequest{Version: 1, Timeout: requestTimeout, TopicPartitions: map[string]*sarama.TopicPartition{t.Name: {Count: int32(t.Partitions)}}}
		response, err := send(ctx, l.pool, controller, (*sarama.Broker).CreatePartitions, request)
		if err != nil {
			return err
		}
		// It is invalid if another process has just added them.
		if failed := response.TopicPartitionErrors[t.Name]; failed != nil && failed.Err != sarama.ErrNoError && !errors.Is(failed.Err, sarama.ErrInvalidPartitions) {
			return failed
		}
		return sarama.ErrLeaderNotAvailable // look again
	})
}

// Foreign implements store.Log.
func (l *Log) Foreign(ctx context.Context, topic string, create int) (int, error) {
	shapes, err := l.ensure(ctx, []wanted{{Topic: store.Topic{Name: topic, Partitions: create}, foreign: true}})
	if err == nil && shapes[topic].partitions == 0 {
		err = diag.New(diag.NotFound, "Kafka at %s has no topic %s", l.Address, topic)
	}
	return shapes[topic].partitions, err
}

// ensure makes the missing topics that ask for partitions, waits until the
// cluster shows them, and returns those that exist.
func (l *Log) ensure(ctx context.Context, topics []wanted) (map[string]shape, error) {
	shapes, names := map[string]shape{}, make([]string, len(topics))
	for i, t := range topics {
		names[i] = t.Name
	}
	return shapes, l.persist(ctx, "create topics", func() error {
		cluster, err := l.metadata(ctx, names...)
		if err != nil {
			return err
		}
		for _, t := range cluster.Topics {
			if t.Err != sarama.ErrNoError && !errors.Is(t.Err, sarama.ErrUnknownTopicOrPartition) {
				return fmt.Errorf("%s: %w", t.Name, t.Err)
			}
			if len(t.Partitions) > 0 {
				shapes[t.Name] = shape{partitions: len(t.Partitions), replicas: len(t.Partitions[0].Replicas)}
			}
		}
		missing := slices.DeleteFunc(slices.Clone(topics), func(t wanted) bool { return t.Partitions == 0 || shapes[t.Name].partitions > 0 })
		if len(missing) == 0 {
			return nil
		}
		return cmp.Or[error](l.create(ctx, cluster, missing), sarama.ErrLeaderNotAvailable) // look again
	})
}

func (l *Log) create(ctx context.Context, cluster *sarama.MetadataResponse, missing []wanted) error {
	controller := addressOf(cluster, cluster.ControllerID)
	if controller == "" {
		return sarama.ErrNotController
	}
	topics, err := l.design(ctx, controller, missing)
	if err != nil {
		return err
	}
	request := &sarama.CreateTopicsRequest{Version: 5, TopicDetails: topics, Timeout: requestTimeout}
	response, err := send(ctx, l.pool, controller, (*sarama.Broker).CreateTopics, request)
	if err != nil {
		return err
	}
	for name, failed := range response.TopicErrors {
		if failed.Err != sarama.ErrNoError && !errors.Is(failed.Err, sarama.ErrTopicAlreadyExists) {
			return fmt.Errorf("%s: %w", name, failed)
		}
	}
	return nil
}

// Delete implements store.Log.
func (l *Log) Delete(ctx context.Context, topics ...string) error {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = l.name(topic)
	}
	return l.persist(ctx, "delete topics", func() error {
		cluster, err := l.metadata(ctx, names...)
		if err != nil {
			return err
		}
		var present []string
		for _, t := range cluster.Topics {
			if !errors.Is(t.Err, sarama.ErrUnknownTopicOrPartition) {
				present = append(present, t.Name)
			}
		}
		if len(present) == 0 {
			return nil
		}
		return cmp.Or[error](l.delete(ctx, cluster, present), sarama.ErrLeaderNotAvailable) // look again
	})
}

func (l *Log) delete(ctx context.Context, cluster *sarama.MetadataResponse, topics []string) error {
	controller := addressOf(cluster, cluster.ControllerID)
	if controller == "" {
		return sarama.ErrNotController
	}
	request := &sarama.DeleteTopicsRequest{Version: 4, Topics: topics, Timeout: requestTimeout}
	response, err := send(ctx, l.pool, controller, (*sarama.Broker).DeleteTopics, request)
	if err != nil {
		return err
	}
	for name, code := range response.TopicErrorCodes {
		if code != sarama.ErrNoError && !errors.Is(code, sarama.ErrUnknownTopicOrPartition) {
			return fmt.Errorf("%s: %w", name, code)
		}
	}
	return nil
}

// Bounds implements store.Log. The end is the high-water mark.
func (l *Log) Bounds(ctx context.Context, at store.Partition) (start, end int64, err error) {
	p := l.place(at)
	err = l.atLeader(ctx, "find the ends of", p, func(at leader) (err error) {
		if start, err = l.offset(ctx, at.address, p, sarama.OffsetOldest); err == nil {
			end, err = l.offset(ctx, at.address, p, sarama.OffsetNewest)
		}
		return err
	})
	return start, end, err
}

func (l *Log) offset(ctx context.Context, address string, p place, which int64) (int64, error) {
	request := sarama.NewOffsetRequest(l.sarama.Version)
	request.AddBlock(p.topic, p.index, which, 1)
	response, err := send(ctx, l.pool, address, (*sarama.Broker).GetAvailableOffsets, request)
	if err != nil {
		return 0, err
	}
	block := response.GetBlock(p.topic, p.index)
	if block == nil {
		return 0, sarama.ErrIncompleteResponse
	}
	return block.Offset, errorOf(block.Err)
}

// Trim implements store.Log.
func (l *Log) Trim(ctx context.Context, at store.Partition, before int64) error {
	start, end, err := l.Bounds(ctx, at)
	if before = min(before, end); err != nil || before <= start {
		return err
	}
	p := l.place(at)
	return l.atLeader(ctx, "trim", p, func(at leader) error {
		response, err := send(ctx, l.pool, at.address, (*sarama.Broker).DeleteRecords, &sarama.DeleteRecordsRequest{
			Version: 1, Timeout: requestTimeout,
			Topics: map[string]*sarama.DeleteRecordsRequestTopic{p.topic: {PartitionOffsets: map[int32]int64{p.index: before}}},
		})
		if err != nil {
			return err
		}
		if t := response.Topics[p.topic]; t != nil && t.Partitions[p.index] != nil {
			return errorOf(t.Partitions[p.index].Err)
		}
		return sarama.ErrIncompleteResponse
	})
}

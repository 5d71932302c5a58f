package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	// transactionTimeout bounds how long a dead writer with no successor holds up readers.
	transactionTimeout = 15 * time.Second
	abortTimeout       = time.Second
)

// writer is the holder of a transactional id. It holds no connection.
//
// Kafka's requests name the producer and its epoch, but not the transaction. One
// that was given up on can arrive during a later transaction, and commit half of
// it or abort it (KAFKA-17754). So after any such request the writer takes a new
// epoch, under which the brokers refuse the straggler.
type writer struct {
	log         *Log
	name        string
	coordinator string // its address, or "" to look it up
	failures    int64  // the log's count when it was looked up
	producer    *producer
	broken      error
}

// Writer implements store.Log. The coordinator answers only once it has ended
// the transaction that an earlier writer left open.
func (l *Log) Writer(ctx context.Context, name string) (store.Writer, error) {
	w, err := l.openWriter(ctx, name)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (l *Log) openWriter(ctx context.Context, name string) (*writer, error) {
	w := &writer{log: l, name: l.name(name)}
	err := w.coordinate(ctx, "start writer", func() error {
		response, err := send(ctx, l.pool, w.coordinator, (*sarama.Broker).InitProducerID, initRequest(&w.name))
		if err == nil {
			w.producer, err = newProducer(response, &w.name)
		}
		if err != nil {
			return err
		}
		// The caller reads on from here, and a deposed leader would show it too
		// little. The coordinator has just written, so it is in touch with the cluster.
		return l.refresh(ctx, w.coordinator)
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// coordinate persists in calling try, with w.coordinator set.
func (w *writer) coordinate(ctx context.Context, verb string, try func() error) error {
	return w.log.persist(ctx, verb+" "+w.name, func() error {
		if failures := w.log.failures.Load(); w.coordinator == "" || failures != w.failures {
			address, err := w.log.findCoordinator(ctx, w.name, sarama.CoordinatorTransaction)
			if err != nil {
				return err
			}
			w.coordinator, w.failures = address, failures
		}
		err := try()
		if err != nil && !errors.Is(err, sarama.ErrConcurrentTransactions) {
			w.coordinator = ""
			// Only a commit of nothing meets this error in the normal course, and it is then final.
			if w.producer != nil && !errors.Is(err, sarama.ErrInvalidTxnState) {
				w.producer.doubtful = true
			}
		}
		return err
	})
}

// renew takes the next epoch, unless another writer has taken one. The
// coordinator aborts an open transaction first, and then calls this writer fenced.
func (w *writer) renew(ctx context.Context) error {
	request := initRequest(&w.name)
	request.ProducerID, request.ProducerEpoch = w.producer.id, w.producer.epoch
	return w.coordinate(ctx, "renew writer", func() error {
		response, err := send(ctx, w.log.pool, w.coordinator, (*sarama.Broker).InitProducerID, request)
		if err != nil {
			return err
		}
		renewed, err := newProducer(response, &w.name)
		if err == nil {
			w.producer = renewed
		}
		return err
	})
}

func (w *writer) Commit(ctx context.Context, records ...store.Record) error {
	if w.broken != nil {
		return w.broken
	}
	if w.broken = w.commit(ctx, records); w.broken != nil {
		return w.broken
	}
	// This is not left to the next commit, since a straggler could open a transaction meanwhile.
	if w.producer.doubtful {
		w.broken = w.renew(ctx)
	}
	return nil
}

func (w *writer) commit(ctx context.Context, records []store.Record) error {
	queues, err := w.log.pack(records)
	if err != nil {
		return err
	}
	if len(queues) == 0 { // the coordinator checks the epoch first
		if err := w.end(ctx, true); !errors.Is(err, sarama.ErrInvalidTxnState) {
			return err
		}
		return nil
	}
	if err = w.begin(ctx, queues); err == nil {
		err = w.log.produce(ctx, w.producer, queues)
	}
	if err == nil {
		err = w.end(ctx, true)
	}
	if err != nil {
		return w.abort(ctx, queues, err)
	}
	// The commit is decided, but readers see it only once its markers are
	// written, and until then the coordinator puts off a repeated request.
	_ = w.end(ctx, true) // the markers follow whatever this says
	return nil
}

// abort frees the readers of an open transaction, and returns why it failed.
// If the commit went through after all, the coordinator refuses to abort.
//
// It aborts by renewing: the markers then carry a new epoch, so a batch that
// arrives after them cannot open a transaction that nobody will end.
func (w *writer) abort(ctx context.Context, queues []*queue, cause error) error {
	if errors.Is(cause, store.ErrFenced) {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	// Beginning again checks the epoch: a fenced writer's renewal would abort its successor's transaction.
	switch err := w.begin(ctx, queues); {
	case errors.Is(err, store.ErrFenced):
		return err
	case err == nil:
		_ = w.renew(ctx) // failing that, the next writer or the time limit aborts it
	}
	return cause
}

func (w *writer) begin(ctx context.Context, queues []*queue) error {
	partitions := map[string][]int32{}
	for _, q := range queues {
		partitions[q.topic] = append(partitions[q.topic], q.index)
	}
	return w.coordinate(ctx, "begin a transaction of", func() error {
		response, err := send(ctx, w.log.pool, w.coordinator, (*sarama.Broker).AddPartitionsToTxn, &sarama.AddPartitionsToTxnRequest{
			Version: 2, TransactionalID: w.name, ProducerID: w.producer.id, ProducerEpoch: w.producer.epoch, TopicPartitions: partitions,
		})
		if err != nil {
			return err
		}
		for topic, results := range response.Errors {
			for _, r := range results {
				// A partition that was not attempted is not the one at fault.
				if r.Err != sarama.ErrNoError && (err == nil || !errors.Is(r.Err, sarama.ErrOperationNotAttempted)) {
					err = fmt.Errorf("%s: %w", place{topic, r.Partition}, r.Err)
				}
			}
		}
		return err
	})
}

func (w *writer) end(ctx context.Context, commit bool) error {
	return w.coordinate(ctx, "end a transaction of", func() error {
		response, err := send(ctx, w.log.pool, w.coordinator, (*sarama.Broker).EndTxn, &sarama.EndTxnRequest{
			Version: 2, TransactionalID: w.name, ProducerID: w.producer.id, ProducerEpoch: w.producer.epoch, TransactionResult: commit,
		})
		if err != nil {
			return err
		}
		return errorOf(response.Err)
	})
}

func (*writer) Close() error { return nil }

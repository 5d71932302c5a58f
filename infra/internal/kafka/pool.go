package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/tideline-data/tideline/infra/internal/remote"
)

// idleFor is how long an unused connection is kept.
const idleFor = 30 * time.Second

// pool lends each connection to one request at a time. A broker answers a
// connection's requests in order, so a shared one would let a slow request hold
// up the others.
type pool struct {
	alive    context.Context
	settings settings
	failed   func(address string) // is told of each broker that a request does not reach

	mu   sync.Mutex
	idle map[string][]*connection // by address, the last used at the end
}

type connection struct {
	*sarama.Broker
	line *remote.Line
	used time.Time
}

func (c *connection) drop() {
	c.line.Cut()
	_ = c.Close() // it fails only when already closed
}

// send makes one request, such as (*sarama.Broker).Fetch, to a broker.
func send[Request, Response any](ctx context.Context, p *pool, address string, call func(*sarama.Broker, *Request) (*Response, error), request *Request) (*Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, err := p.borrow(address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, c.line.Cut)
	response, err := call(c.Broker, request)
	intact := stop()
	if intact && err == nil {
		p.giveBack(address, c)
		return response, nil
	}
	c.drop()
	if intact {
		p.dropIdle(address) // a broker that restarted has closed them all
		p.failed(address)
	} else if err != nil {
		// A caller whose deadlines are shorter than ours would otherwise keep to a silent broker.
		if err = ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
			p.failed(address)
		}
	}
	return response, err
}

func (p *pool) borrow(address string) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alive.Err() != nil {
		return nil, errors.New("the log is closed")
	}
	if idle := p.idle[address]; len(idle) > 0 {
		p.idle[address] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	c := &connection{Broker: sarama.NewBroker(address), line: remote.NewLine(p.alive)}
	return c, c.Open(p.settings.over(c.line)) // it dials in the background
}

func (p *pool) giveBack(address string, c *connection) {
	c.used = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := append(p.idle[address], c)
	for len(idle) > 0 && (time.Since(idle[0].used) > idleFor || p.alive.Err() != nil) {
		idle[0].drop()
		idle = slices.Delete(idle, 0, 1)
	}
	p.idle[address] = idle
}

func (p *pool) dropIdle(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle[address] {
		c.drop()
	}
	delete(p.idle, address)
}

func (p *pool) dropAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		for _, c := range idle {
			c.drop()
		}
	}
	clear(p.idle)
}

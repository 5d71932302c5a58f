package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

const (
	items = 100_000
	shops = 200
	users = 1_000_000
	// Events are a millisecond apart, and up to disorder milliseconds out of order.
	disorder = 5000
)

var (
	// The events cross midnight.
	begin   = time.Date(2026, time.March, 1, 23, 0, 0, 0, time.UTC)
	cities  = []string{"Shanghai", "Beijing", "Hangzhou", "Shenzhen", "Chengdu", "Wuhan", "Xi'an", "Ürümqi"}
	methods = []string{"card", "wallet", "transfer"}
)

// event is one JSON record of a topic.
type event struct {
	topic string
	key   int
	json  []byte
}

// input is an endless, seeded sequence of events, which NAME.yaml declares.
type input struct {
	name   string
	topics []string
	// events gives a sequence for -events n, and how many of it to take.
	events func(n int) (iter.Seq[event], int)
}

var (
	views  = input{name: "views", topics: []string{"views"}, events: func(n int) (iter.Seq[event], int) { return viewEvents, n }}
	orders = input{name: "orders", topics: []string{"orders", "payments"}, events: func(n int) (iter.Seq[event], int) { return orderEvents, n }}
	sales  = input{name: "sales", topics: []string{"sales", "prices"}, events: func(n int) (iter.Seq[event], int) { return saleEvents(n), n + n/2 }}
)

// skewed draws from 0 to n-1, and favours the low numbers.
func skewed(random *rand.Rand, n int) int { return random.IntN(1 + random.IntN(n)) }

// viewEvents has 20,000 users online at once, each for about ten views. One item in
// twenty is missing from the dimension.
func viewEvents(yield func(event) bool) {
	random, online := rand.New(rand.NewPCG(1, 2)), make([]int, 20_000)
	for i := 0; ; i++ {
		user := &online[random.IntN(len(online))]
		if *user == 0 || random.IntN(10) == 0 {
			*user = 1 + random.IntN(users)
		}
		at := begin.Add(time.Duration(i-random.IntN(disorder)) * time.Millisecond)
		text := fmt.Appendf(nil, `{"event_id":%d,"user_id":%d,"item_id":%d,"shop_id":%d,"city":"%s","amount":%d.%02d,"viewed_at":"%s"}`,
			1_000_000_000+i, *user, random.IntN(items+items/20), skewed(random, shops), cities[random.IntN(len(cities))],
			random.IntN(500), random.IntN(100), at.Format("2006-01-02T15:04:05.000Z"))
		if !yield(event{topic: "views", key: *user, json: text}) {
			return
		}
	}
}

// orderEvents pays four orders in five, mostly soon, and a few too late for the join.
func orderEvents(yield func(event) bool) {
	const longest = 20 * 60 // seconds
	type debt struct{ order, cents int }
	random, due := rand.New(rand.NewPCG(3, 4)), make([][]debt, longest+1)
	for second, order := 0, 1_000_000_000; ; second++ {
		stamp := func() int64 { return begin.UnixMilli() + int64(1000*second-random.IntN(disorder)) }
		for range 560 {
			order++
			cents := random.IntN(50_000)
			text := fmt.Appendf(nil, `{"order_id":%d,"user_id":%d,"item_id":%d,"city":"%s","amount":%d.%02d,"ordered_at":%d}`,
				order, 1+skewed(random, users), random.IntN(items), cities[random.IntN(len(cities))], cents/100, cents%100, stamp())
			if !yield(event{topic: "orders", key: order, json: text}) {
				return
			}
			if random.IntN(5) > 0 {
				at := (second + skewed(random, longest)) % len(due)
				due[at] = append(due[at], debt{order, cents})
			}
		}
		for _, d := range due[second%len(due)] {
			text := fmt.Appendf(nil, `{"payment_id":%d,"order_id":%d,"method":"%s","paid":%d.%02d,"paid_at":%d}`,
				7*d.order, d.order, methods[random.IntN(len(methods))], d.cents/100, d.cents%100, stamp())
			if !yield(event{topic: "payments", key: d.order, json: text}) {
				return
			}
		}
		due[second%len(due)] = nil
	}
}

// saleEvents inserts a price for each of some keys. After that, one event in five changes a price, and the others are sales.
func saleEvents(keys int) iter.Seq[event] {
	return func(yield func(event) bool) {
		random, prices := rand.New(rand.NewPCG(5, 6)), make([]int, keys)
		row := func(item int) string {
			return fmt.Sprintf(`{"item_id":%d,"tier":"tier-%d","price":"%d.%02d"}`, item, prices[item]%8, prices[item]/100, prices[item]%100)
		}
		change := func(op, before string, item int, at int64) event {
			prices[item] = random.IntN(50_000)
			text := fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"ts_ms":%d,"lsn":%[3]d,"table":"prices"},"op":"%s"}`, before, row(item), at, op)
			return event{topic: "prices", key: item, json: text}
		}
		for i := 0; ; i++ {
			at, item := begin.UnixMilli()+int64(i), random.IntN(keys)
			var next event
			switch {
			case i < keys:
				next = change("c", "null", i, at-disorder)
			case random.IntN(5) == 0:
				next = change("u", row(item), item, at)
			default:
				text := fmt.Appendf(nil, `{"sale_id":%d,"item_id":%d,"quantity":%d,"sold_at":%d}`, i, item, 1+random.IntN(5), at-random.Int64N(disorder))
				next = event{topic: "sales", key: item, json: text}
			}
			if !yield(next) {
				return
			}
		}
	}
}

func itemsCSV() []byte {
	text := []byte("item_id,category\n")
	for item := range items {
		text = fmt.Appendf(text, "%d,category-%d\n", item, item*7919%40)
	}
	return text
}

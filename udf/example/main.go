// Command example is Tideline with a processor that flags card testing: three
// failed payments and then a success, all within ten minutes.
package main

import (
	"log"
	"slices"
	"time"

	"github.com/tideline-data/tideline/services/cli"
	"github.com/tideline-data/tideline/udf"
)

const within, suspicious = 10 * time.Minute, 3

type payment struct {
	Succeeded bool
}

type flagged struct {
	Failures     int64
	FirstFailure time.Time `sql:"first_failure"`
}

// cardTesting remembers the times of a card's recent failures.
func cardTesting(c *udf.Context[flagged], failures *[]time.Time, p payment) error {
	*failures = slices.DeleteFunc(*failures, func(at time.Time) bool { return c.Now().Sub(at) > within })
	if !p.Succeeded {
		*failures = append(*failures, c.Now())
		return nil
	}
	if len(*failures) >= suspicious {
		c.Emit(flagged{Failures: int64(len(*failures)), FirstFailure: (*failures)[0]})
	}
	*failures = nil
	return nil
}

func main() {
	processor := udf.Processor[[]time.Time, payment, flagged]{OnEvent: cardTesting}
	if err := udf.RegisterProcessor("card_testing", processor, udf.Version("1")); err != nil {
		log.Fatal(err)
	}
	cli.Main()
}

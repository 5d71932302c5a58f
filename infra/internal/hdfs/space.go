package hdfs

import "context"

// Bytes implements store.Lake.
func (l *Lake) Bytes(ctx context.Context) (total int64, err error) {
	err = l.do(ctx, func(c *client) error {
		summary, err := c.GetContentSummary(l.root)
		if err == nil {
			total = summary.Size()
		}
		return err
	})
	return total, err
}

//go:build stack

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/storage/residue"
)

const freeingTime = 10 * time.Minute

var storesWithCopies = []string{"kafka", "hdfs", "clickhouse", "redis"}

// copiesOf searches the folders of make stack-up, and the process's own.
func copiesOf(s *harness.Server, value string) []string {
	stack := cmp.Or(os.Getenv("STACK_DIR"), "../.stack")
	found := append(residue.Find(s.T, s.Data, value), redisKeysWith(s, value)...)
	for _, pattern := range []string{"kafka/data*/*" + s.Name + "*", "hdfs/data*", "clickhouse/data"} {
		dirs, err := filepath.Glob(filepath.Join(stack, pattern))
		require.NoError(s.T, err)
		require.NotEmpty(s.T, dirs, pattern)
		for _, dir := range dirs {
			for _, file := range residue.Find(s.T, dir, value) {
				found = append(found, filepath.Join(dir[len(stack)+1:], file))
			}
		}
	}
	return found
}

func redisKeysWith(s *harness.Server, value string) (found []string) {
	options, err := redis.ParseURL(os.Getenv("TIDELINE_REDIS"))
	require.NoError(s.T, err)
	client, ctx := redis.NewClient(options), s.T.Context()
	defer func() { require.NoError(s.T, client.Close()) }()
	keys, err := client.Keys(ctx, "*"+s.Name+"*").Result()
	require.NoError(s.T, err)
	for _, key := range keys {
		// A key is a string or a hash, so one of these fails and gives nothing.
		if residue.In(fmt.Append(nil, key, client.Get(ctx, key).Val(), client.HGetAll(ctx, key).Val()), value) {
			found = append(found, "redis/"+key)
		}
	}
	return found
}

// otherProcesses starts one that runs some of the tasks, and follows the rest.
func otherProcesses(s *harness.Server) []*harness.Server {
	other := s.Another("--standbys", "1")
	other.Start()
	return []*harness.Server{other}
}

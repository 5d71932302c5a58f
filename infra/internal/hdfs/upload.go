package hdfs

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/tideline-data/tideline/internal/base/retry"
)

const (
	// headBytes is how much of a file is kept in memory, to be sent again if a data node fails.
	headBytes      = 32 << 20
	uploadAttempts = 4
	closeTimeout   = time.Minute
)

// upload writes one file around the data nodes that fail. Past its head the file goes
// straight to HDFS, and a failure then ends it and spares only the next file that node.
type upload struct {
	ctx    context.Context
	lake   *Lake
	client *client
	path   string
	file   *hdfs.FileWriter
	head   []byte
	tail   *bufio.Writer // set once the head is sent
	failed error
}

func (u *upload) create() (err error) {
	u.file, err = u.client.Create(u.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = u.client.MkdirAll(path.Dir(u.path), folderMode)
	case errors.Is(err, fs.ErrExist): // left by this writer's last try
		err = u.lake.remove(u.client, u.path)
	default:
		return err
	}
	if err == nil {
		u.file, err = u.client.Create(u.path)
	}
	return err
}

func (u *upload) Write(p []byte) (int, error) {
	if u.tail == nil && u.failed == nil && len(u.head)+len(p) > headBytes {
		u.client.useLongTimeout() // the writer may pause
		u.failed = u.sendHead(func() error { return nil })
		u.head, u.tail = nil, bufio.NewWriterSize(u.file, 256<<10)
	}
	switch {
	case u.failed != nil:
	case u.tail == nil:
		u.head = append(u.head, p...)
	default:
		_, u.failed = u.tail.Write(p)
		u.blame(u.failed)
	}
	if u.failed != nil {
		return 0, u.failed
	}
	return len(p), nil
}

// close returns once all of the file is on the data nodes' disks.
func (u *upload) close() error {
	switch {
	case u.failed != nil:
		return u.failed
	case u.tail == nil:
		return u.sendHead(u.finish)
	}
	err := u.tail.Flush()
	if err == nil {
		err = u.finish()
	}
	u.blame(err)
	return err
}

// sendHead writes the head and calls then. If a data node fails it starts the file again.
func (u *upload) sendHead(then func() error) (err error) {
	for attempt := 1; ; attempt++ {
		if len(u.head) > 0 { // an empty write would add a block that never completes
			_, err = u.file.Write(u.head)
		}
		if err == nil {
			err = then()
		}
		switch {
		case err == nil || attempt == uploadAttempts:
			return err
		case u.blame(err):
		case u.client.excluded.pardon(u.ctx): // the name node may have had no other
		case hdfs.IsErrWritePipelineFailed(err) && attempt == 1:
			u.client.useLongTimeout()
		default:
			return err
		}
		if err = u.create(); err != nil {
			return err
		}
	}
}

// blame reports whether err was a data node's, which is now excluded.
func (u *upload) blame(err error) bool {
	return hdfs.IsErrWritePipelineFailed(err) && u.client.excluded.blame(u.ctx, u.file, u.client.byHostname)
}

// finish syncs the file and closes it. The name node refuses to do that until the data
// nodes have reported to it.
func (u *upload) finish() error {
	if err := u.file.Sync(); err != nil {
		return err
	}
	deadline := time.Now().Add(closeTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := u.file.Close()
		if !errors.Is(err, hdfs.ErrReplicating) || time.Now().After(deadline) || !retry.Sleep(u.ctx, pause) {
			return err
		}
	}
}

//go:build stack

package hdfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/infra/internal/storetest"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/residue"
)

func connectTo(t *testing.T, address, project string) *Lake {
	t.Helper()
	l, err := Open(t.Context(), address, project)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l
}

// fresh returns the lake of a new project, which is removed after the test.
func fresh(t *testing.T) (l *Lake, project string) {
	t.Helper()
	project = storetest.Project()
	l = connectTo(t, storetest.Address(t, "TIDELINE_LAKE"), project)
	t.Cleanup(func() {
		require.NoError(t, l.do(context.Background(), func(c *client) error { return c.RemoveAll(l.root) }))
	})
	return l, project
}

func TestContract(t *testing.T) {
	one, project := fresh(t)
	storetest.Lake(t, one, connectTo(t, storetest.Address(t, "TIDELINE_LAKE"), project))
}

func TestPutWritesAPlainFile(t *testing.T) {
	l, _ := fresh(t)
	require.NoError(t, l.Put(t.Context(), "a/b.parquet", func(w io.Writer) error {
		_, err := io.WriteString(w, "PAR1")
		return err
	}))
	require.NoError(t, l.do(t.Context(), func(c *client) error {
		data, err := c.ReadFile(path.Join(l.root, "a/b.parquet"))
		require.Equal(t, "PAR1", string(data))
		return err
	}))
}

func TestCreateKnowsWhoWonAfterALostReply(t *testing.T) {
	direct, project := fresh(t)
	relay := storetest.NewRelay(t, direct.address.Hosts[0])
	l := connectTo(t, "hdfs://"+relay.Address+"/"+direct.address.Path, project)
	require.NoError(t, l.Create(t.Context(), "folder/other", nil))
	isRename := func(request []byte) bool { return bytes.Contains(request, []byte("rename2")) }

	relay.LoseReplyTo(isRename)
	require.NoError(t, l.Create(t.Context(), "folder/manifest", []byte("first")))
	relay.LoseReplyTo(isRename)
	require.ErrorIs(t, l.Create(t.Context(), "folder/manifest", []byte("second")), fs.ErrExist)
	require.EqualValues(t, 2, relay.Lost.Load())
	data, err := direct.Read(t.Context(), "folder/manifest")
	require.NoError(t, err)
	require.Equal(t, "first", string(data))
}

func TestAHalfWrittenFileLeavesNoBytesOnADataNode(t *testing.T) {
	l, project := fresh(t)
	writer, err := l.clients.connect(t.Context())
	require.NoError(t, err)
	file, err := writer.Create(path.Join(l.root, "half"))
	require.NoError(t, err)
	_, err = io.WriteString(file, "secret of "+project)
	require.NoError(t, errors.Join(err, file.Flush()))
	writer.drop()
	data := filepath.Join(cmp.Or(os.Getenv("STACK_DIR"), "../../../.stack"), "hdfs/data")
	require.NotEmpty(t, residue.Find(t, data, "secret of "+project))

	require.NoError(t, l.Remove(t.Context(), "half"))
	require.NoError(t, l.Purge(t.Context()))
	require.Eventually(t, func() bool { return len(residue.Find(t, data, "secret of "+project)) == 0 }, 2*time.Minute, 2*time.Second)
}

func TestADeadNameNodeIsPassedOver(t *testing.T) {
	direct, project := fresh(t)
	l := connectTo(t, "hdfs://"+storetest.ClosedPort(t)+","+direct.address.Hosts[0]+"/"+direct.address.Path, project)
	require.NoError(t, l.Create(t.Context(), "manifest", nil))
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	l, project := fresh(t)
	marker := path.Join(l.root, formatName)
	require.NoError(t, l.do(t.Context(), func(c *client) error { return c.RemoveAll(marker) }))
	require.NoError(t, l.create(t.Context(), marker, []byte("lake 2\n")))
	_, err := Open(t.Context(), storetest.Address(t, "TIDELINE_LAKE"), project)
	require.Equal(t, diag.Corrupt, diag.KindOf(err))
}

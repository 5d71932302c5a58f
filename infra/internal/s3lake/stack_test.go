//go:build stack

package s3lake

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/infra/internal/storetest"
	"github.com/tideline-data/tideline/internal/base/diag"
)

func open(t *testing.T, project string) (*Lake, error) {
	return Open(t.Context(), storetest.Address(t, "STACK_S3_LAKE"), project, t.TempDir())
}

// fresh returns the lake of a new project, which is removed after the test.
func fresh(t *testing.T) (l *Lake, project string) {
	t.Helper()
	project = storetest.Project()
	l, err := open(t, project)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.removeAll(context.Background(), l.root)) })
	return l, project
}

// intercept has the lakes that are opened next reach the server through a handler.
func intercept(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) {
	endpoint, err := url.Parse(storetest.Address(t, "AWS_ENDPOINT_URL_S3"))
	require.NoError(t, err)
	server := httputil.NewSingleHostReverseProxy(endpoint)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	t.Cleanup(proxy.Close)
	t.Setenv("AWS_ENDPOINT_URL_S3", proxy.URL)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code) // the client shows whether it came
}

func TestContract(t *testing.T) {
	one, project := fresh(t)
	other, err := open(t, project)
	require.NoError(t, err)
	storetest.Lake(t, one, other)
}

func TestAFolderOfSeveralPagesIsListedAndRemoved(t *testing.T) {
	l, _ := fresh(t)
	var want []string
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range 1100 {
		name := fmt.Sprintf("%04d", i)
		want = append(want, name)
		writers.Go(func() error { return l.Create(t.Context(), "many/"+name, nil) })
	}
	require.NoError(t, writers.Wait())
	names, err := l.List(t.Context(), "many")
	require.NoError(t, err)
	require.Equal(t, want, names)
	require.NoError(t, l.Remove(t.Context(), "many"))
	names, err = l.List(t.Context(), "many")
	require.NoError(t, err)
	require.Empty(t, names)
}

func TestThrottledAndConflictingWritesAreTriedAgain(t *testing.T) {
	direct, project := fresh(t)
	var throttle, conflict atomic.Bool
	intercept(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case throttle.Swap(false):
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		case conflict.Swap(false):
			refuse(w, http.StatusConflict, "ConditionalRequestConflict")
		default:
			server.ServeHTTP(w, r)
		}
	})
	l, err := open(t, project)
	require.NoError(t, err)
	throttle.Store(true)
	require.NoError(t, l.Put(t.Context(), "put", func(w io.Writer) error {
		_, err := io.WriteString(w, "whole")
		return err
	}))
	conflict.Store(true)
	require.NoError(t, l.Create(t.Context(), "created", []byte("whole")))
	for _, name := range []string{"put", "created"} {
		data, err := direct.Read(t.Context(), name)
		require.NoError(t, err)
		require.Equal(t, "whole", string(data))
	}
}

func TestCreateKnowsWhoWonAfterALostReply(t *testing.T) {
	_, project := fresh(t)
	var lose atomic.Bool
	intercept(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if lose.Swap(false) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	l, err := open(t, project)
	require.NoError(t, err)
	lose.Store(true)
	require.NoError(t, l.Create(t.Context(), "manifest", []byte("same")))
	lose.Store(true)
	require.ErrorIs(t, l.Create(t.Context(), "manifest", []byte("same")), fs.ErrExist)
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	_, project := fresh(t)
	intercept(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodPut { // and a write is said to have worked
			server.ServeHTTP(w, r)
		}
	})
	_, err := open(t, project)
	require.ErrorContains(t, err, "ignores conditional writes")
}

func TestMistakesAreNamed(t *testing.T) {
	l, project := fresh(t)
	require.NoError(t, l.removeAll(t.Context(), l.root))
	require.NoError(t, l.create(t.Context(), l.root+formatName, []byte("lake 2\n")))
	_, err := open(t, project)
	require.Equal(t, diag.Corrupt, diag.KindOf(err))

	_, err = Open(t.Context(), "s3://no-such-bucket", project, t.TempDir())
	require.ErrorContains(t, err, "NoSuchBucket")
	_, err = Open(t.Context(), "s3://key:hush@bucket", project, t.TempDir())
	require.Equal(t, diag.Usage, diag.KindOf(err))
	require.NotContains(t, diag.Render(err), "hush")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
	_, err = open(t, project)
	require.ErrorContains(t, err, "SignatureDoesNotMatch")
	require.NotContains(t, err.Error(), "a-wrong-secret")
}

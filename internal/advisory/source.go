package advisory

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// silenceLimit is how long a server may send nothing.
	silenceLimit = time.Minute
	maxRedirects = 5
	maxErrorText = 400
	// codeAbsent is the code of the fault for a file that a source does not have.
	codeAbsent = "feed_absent"
)

// failure is trouble with a feed, in words for its page.
func failure(format string, args ...any) *fault.Error {
	return fault.New(fault.Unavailable, "feed_failed", "%s", postgres.Clip(fmt.Sprintf(format, args...), maxErrorText))
}

// source is where a feed's files are: on a server, or at a path.
type source struct {
	url    *url.URL
	path   string
	client *http.Client
	// public says that it is the publisher's own, which is current however long it has not changed.
	public bool
}

// parseSource returns nil for no address. Its errors do not repeat the address, which may hold a password.
func parseSource(address string, client *http.Client, public bool) (*source, error) {
	if address == "" {
		return nil, nil
	}
	if !strings.Contains(address, "://") {
		path, err := filepath.Abs(address)
		return &source{path: path}, err
	}
	switch parsed, err := url.Parse(address); {
	case err != nil:
	case parsed.Scheme == "file" && (parsed.Host == "" || parsed.Host == "localhost") && parsed.Path != "":
		return &source{path: parsed.Path}, nil
	case (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "":
		parsed.Path = cmp.Or(parsed.Path, "/")
		return &source{url: parsed, client: client, public: public}, nil
	}
	return nil, errors.New("give an http or https address, a path, or file:///path")
}

// newClient goes through the proxy that the environment names. It trusts the authorities in caFile besides the system's.
func newClient(caFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		authorities, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !pool.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// It would tell the next server of a token in the query.
		next.Header.Del("Referer")
		if len(via) > maxRedirects {
			return errors.New("it redirects too often")
		}
		if via[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
			return errors.New("it redirects from https to plain http")
		}
		return nil
	}}, nil
}

// in returns the source of a file or folder in this one.
func (s source) in(name string) source {
	if s.isLocal() {
		s.path = filepath.Join(s.path, name)
	} else {
		s.url = s.url.JoinPath(name)
	}
	return s
}

func (s source) isLocal() bool { return s.url == nil }

// String leaves out credentials, and the query, where a token may be.
func (s source) String() string {
	if s.isLocal() {
		return s.path
	}
	return (&url.URL{Scheme: s.url.Scheme, Host: s.url.Host, Path: s.url.Path}).String()
}

// stamp tells one version of a file from another.
type stamp struct {
	// ETag or else Since, if set, is asked about in the next request. For a local file, ETag is its size and time.
	ETag, Since string
	// Written is when the file was, if the source says.
	Written time.Time
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{ETag: fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano()), Written: info.ModTime()}
}

// look returns what changes when a local file does. It is empty for any other.
func (s source) look() string {
	if !s.isLocal() {
		return ""
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return ""
	}
	return stampOf(info).ETag
}

// file is an open one. Reading it fails once it has passed its limit.
type file struct {
	io.Reader
	stamp
	// size is -1 if it is not known.
	size int64
	// local is set for a file that is on this machine.
	local *os.File
	close func()
}

// open returns nil if the file is still the one that had a stamp.
func (s source) open(ctx context.Context, had stamp, limit int64) (*file, error) {
	open := s.request
	if s.isLocal() {
		open = s.openLocal
	}
	f, err := open(ctx, had)
	if f == nil {
		return nil, err
	}
	if f.size > limit {
		f.close()
		return nil, s.tooLarge(limit)
	}
	body, left := f.Reader, limit
	f.Reader = readerFunc(func(into []byte) (int, error) {
		n, err := body.Read(into)
		if left -= int64(n); left < 0 {
			return 0, s.tooLarge(limit)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			err = failure("%s broke off after %d bytes: %v.", s, limit-left, err)
		}
		return n, err
	})
	return f, nil
}

func (s source) tooLarge(limit int64) error {
	return failure("%s is larger than the limit of %d MiB.", s, limit>>20)
}

func (s source) openLocal(_ context.Context, had stamp) (*file, error) {
	// Opening a pipe would wait for ever.
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.Unavailable, codeAbsent, "There is no file %s.", s)
	case err != nil:
		return nil, failure("%s cannot be read: %v.", s, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return nil, failure("%s is not a file.", s)
	case stampOf(info).ETag == had.ETag:
		return nil, nil
	}
	local, err := os.Open(s.path)
	if err != nil {
		return nil, failure("%s cannot be read: %v.", s, errors.Unwrap(err))
	}
	return &file{Reader: local, stamp: stampOf(info), size: info.Size(), local: local, close: func() { _ = local.Close() }}, nil
}

func (s source) request(ctx context.Context, had stamp) (f *file, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(silenceLimit, func() { cancel(errors.New("the server sent nothing for a minute")) })
	end := func() { silence.Stop(); cancel(nil) }
	request := (&http.Request{Method: http.MethodGet, URL: s.url, Header: http.Header{"User-Agent": {"Saltern"}}}).WithContext(ctx)
	if had.ETag != "" {
		request.Header.Set("If-None-Match", had.ETag)
	} else if had.Since != "" {
		request.Header.Set("If-Modified-Since", had.Since)
	}
	response, err := s.client.Do(request)
	if err != nil {
		end()
		return nil, s.unreachable(err)
	}
	closeAll := func() { _ = response.Body.Close(); end() }
	if status := response.StatusCode; status != http.StatusOK {
		closeAll()
		if status == http.StatusNotModified && had.ETag+had.Since != "" {
			return nil, nil
		}
		refusal := failure("%s answered %d %s.", s, status, http.StatusText(status))
		// A bucket that may not be listed says Forbidden for what it does not have.
		if status == http.StatusNotFound || status == http.StatusForbidden {
			refusal.Code = codeAbsent
		}
		return nil, refusal
	}
	return &file{stamp: stampIn(response.Header), size: response.ContentLength, close: closeAll, Reader: readerFunc(func(into []byte) (int, error) {
		silence.Reset(silenceLimit)
		return response.Body.Read(into)
	})}, nil
}

func (s source) unreachable(err error) error {
	// The outer error repeats the address, and one about a redirect names the next.
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return failure("The certificate of %s is signed by an unknown authority. Name yours with --feed-ca-file.", s)
	}
	return failure("%s cannot be reached: %v.", s, err)
}

func stampIn(header http.Header) stamp {
	found := stamp{ETag: postgres.Clip(header.Get("ETag"), maxErrorText)}
	written, err := http.ParseTime(header.Get("Last-Modified"))
	if err != nil {
		return found
	}
	// A file can change again within the second that its date names.
	if sent, err := http.ParseTime(header.Get("Date")); err != nil || sent.Sub(written) > time.Second {
		found.Since = written.UTC().Format(http.TimeFormat)
	}
	found.Written = written
	return found
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

// tempFile has no name, so that nothing is left however the process ends.
func tempFile() (*os.File, error) {
	temp, err := os.CreateTemp("", "saltern-feed-")
	if err != nil {
		return nil, noRoom(err)
	}
	return temp, os.Remove(temp.Name())
}

func noRoom(err error) error {
	return failure("A temporary file cannot be written: %v. Set TMPDIR to a folder with room.", err)
}

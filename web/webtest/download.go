package webtest

import (
	"io"
	"net/http"

	"github.com/saltern/saltern/internal/app/apptest"
)

// Download fetches a path to its end, and returns the error if the transfer breaks off.
func (c *Client) Download(path string) error {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.base+path, nil)
	apptest.Must(c.t, err)
	request.Header = c.Header.Clone()
	// A fresh connection, because Go resends a GET whose reused one breaks.
	c.http.CloseIdleConnections()
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

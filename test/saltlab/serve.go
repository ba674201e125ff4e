package saltlab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
)

// ServeRepository has the minion reach its repository over HTTP. Package managers use a local one's files where they lie.
func (m *Minion) ServeRepository(t TB) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.FileServer(http.Dir(fmt.Sprintf("/proc/%d/root%s", m.init.pid, repositoryDir))).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	for file := range m.manager.layout().files {
		if file == "/etc/apt/sources.list" || path.Ext(file) == ".repo" {
			m.Run(t, "sed", "--in-place", "--regexp-extended", "s#(file|dir):/*"+repositoryDir+"#"+server.URL+"#", file)
		}
	}
	m.Refresh(t)
}

// ServeNothing returns the host and port of a server that has no files, like a repository that has moved.
func (*Minion) ServeNothing(t TB) string {
	t.Helper()
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Package ui holds the components that pages are built from.
package ui

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/static"
)

// Viewer is who a page is rendered for, and in what setting.
type Viewer struct {
	Actor permit.Actor
	Now   time.Time
	Zone  *time.Location
	// Base is the console's path prefix, without a final slash.
	Base   string
	Assets *static.Assets
	// URL is the page's own address, from the console's root.
	URL string
	// Refusal says why the form that the page answers was not taken.
	Refusal string
	// SeveralMasters is false when pages should not mention masters.
	SeveralMasters bool
	ReadOnly       bool
	Simulated      bool
}

type viewerKey struct{}

// WithViewer returns a context to render components in.
func WithViewer(ctx context.Context, viewer Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, viewer)
}

// From returns the viewer of the page being rendered.
func From(ctx context.Context) Viewer {
	viewer, _ := ctx.Value(viewerKey{}).(Viewer)
	return viewer
}

// Href turns a path from the console's root into an address for the browser.
func Href(ctx context.Context, path string) string {
	return From(ctx).Base + path
}

// Path joins a path and query parameters, given as name and value. Empty values are left out.
func Path(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// MinionPath is the path of a minion's page.
func MinionPath(ctx context.Context, master, id string) string {
	master = Master(ctx, master)
	// A browser reads these as steps in a path, even when they are escaped.
	if id == "." || id == ".." {
		return Path("/minions/-", "id", id, "master", master)
	}
	return Path("/minions/"+url.PathEscape(id), "master", master)
}

// VulnerabilityPath is the path of a CVE's or an advisory's page.
func VulnerabilityPath(id string) string { return "/vulnerabilities/" + url.PathEscape(id) }

// MinionPart is the path of a page below a minion's, such as "packages".
func MinionPart(ctx context.Context, master, id, part string, pairs ...string) string {
	return Path("/minions/"+url.PathEscape(id)+"/"+part, append(pairs, "master", Master(ctx, master))...)
}

// WhyNot says why the viewer cannot use right through Salt, on ids if any are
// given. It is empty if they can. The services make the real check.
func WhyNot(ctx context.Context, right permit.Right, ids ...string) string {
	if err := From(ctx).Actor.Require(right, ids...); err != nil {
		return err.Error()
	}
	if From(ctx).ReadOnly {
		return "This console is read-only."
	}
	return ""
}

// PathBelow is the path of a thing in a list, or the list's own if id is 0.
func PathBelow(list string, id int64) string {
	if id == 0 {
		return list
	}
	return list + "/" + strconv.FormatInt(id, 10)
}

// Reason is what a disabled button says about an error, or is empty for none.
func Reason(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Master is a master's name for an address, which names none if there is only one.
func Master(ctx context.Context, name string) string {
	if !From(ctx).SeveralMasters {
		return ""
	}
	return name
}

package web_test

import (
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web/webtest"
)

const crawlLimit = 1000

// crawled is a reply, with its document if it is a page.
type crawled struct {
	webtest.Reply
	address  string
	document *html.Node
}

// crawlStarts are searches and filters that no link leads to. $part is in every mark, but is none.
func crawlStarts() []string {
	starts := strings.Fields(`/minions?open=$minion /minions?q=package:*$part* /minions?q=-id:web-1 /minions?q=group:$part /minions?q=group:Both
		/minions?q=os:*$part* /patching?q=group:Both /patching?refresh=failed /minions/-?id=$minion /api/minions/-?id=$minion
		/packages?q=openssl&older=9 /packages?show=security /packages/openssl?older=9 /api/packages?show=pending /api/package-targets?q=o
		/jobs?minion=$minion /jobs?origin=routine /api/jobs?origin=routine /api/jobs?minion=$minion /api/jobs?live=true /jobs/$job?minion=$minion
		/jobs/$job?q=$part /run?job=$job /run?saved=$command /run?mode=form /rollouts/$confirmed /api/rollouts/$confirmed /rollouts/$halted
		/api/rollouts/$halted /api/rollouts?needs_me=true /keys?status=denied /keys/onboarding/$onboarding?verdict=unexpected
		/compliance?by=os /compliance?grain=os /compliance?grain=kernelrelease&group=$group /compliance/hosts?q=$part /compliance/findings?show=all
		/api/compliance/summary?by=os /api/compliance/summary?by=grain:os /api/compliance/findings?fixed_days=9 /api/compliance/hosts?q=$part
		/compliance/burn-down?about=openssl /api/compliance/burn-down?about=openssl /packages/openssl?show=not_known /compliance/hosts?by=group&key=$group
		/compliance/evidence?group=$group /api/compliance/summary?group=$group /search?q=$keyprint /api/search?q=$twinprint /minions?status=denied
		/vulnerabilities?minions=group:Both /vulnerabilities?minions=cpus:many /vulnerabilities/CVE-2099-1003 /api/vulnerabilities/CVE-2099-1003 /vulnerabilities/CVE-2099-1003/minions.csv
		/api/vulnerabilities/$vulnerability?state=not_known /vulnerabilities/$vulnerability/minions.csv?state=not_known /search?q=openss
		/audit?minion=$minion /audit?resource=rollout:$rollout /audit?result=refused /api/audit?limit=500 /api/audit/export?minion=$minion`)
	for _, list := range strings.Fields(`/minions /minions.csv /keys /patching /packages /jobs /audit /audit/export.csv /audit/export.jsonl
		/vulnerabilities /vulnerabilities.csv /api/vulnerabilities /search /api/search /rollouts /api/minions /api/keys /api/patches /api/packages /api/package-targets /api/jobs /api/audit /api/audit/export`) {
		starts = append(starts, list+"?q=$part")
	}
	return starts
}

// crawl fetches every GET route for the visible, hidden and mixed things, the crawlStarts, and all that those link to.
// Of the endless combinations of filters, it follows one for each parameter of each path.
func (e *estate) crawl(client *webtest.Client, part string) iter.Seq[crawled] {
	starts := crawlStarts()
	for _, rule := range routeRules(e.t) {
		if rule.method == http.MethodGet && rule.needs != nil {
			starts = append(starts, rule.path)
		}
	}
	var queue []string
	for _, things := range []estateThings{e.hidden, e.mixed, e.visible} {
		for _, start := range starts {
			if address := routeAddress(strings.ReplaceAll(start, "$part", part), things); !slices.Contains(queue, address) {
				queue = append(queue, address)
			}
		}
	}
	seen := map[string]bool{}
	isNew := func(link *url.URL) bool {
		known := len(seen)
		seen[link.Path] = true
		for name := range link.Query() {
			seen[link.Path+"?"+name] = true
		}
		return len(seen) > known
	}
	for _, address := range queue {
		start, err := url.Parse(address)
		apptest.Must(e.t, err)
		isNew(start)
	}
	return func(yield func(crawled) bool) {
		for fetched := 0; len(queue) > 0; queue = queue[1:] {
			if fetched++; fetched > crawlLimit {
				e.t.Fatalf("the links never end: %s", queue[0])
			}
			page := crawled{Reply: client.Get(queue[0]), address: queue[0]}
			if page.Status >= http.StatusInternalServerError {
				e.t.Errorf("%s: status %d", page.address, page.Status)
			}
			base, err := url.Parse(page.address)
			apptest.Must(e.t, err)
			if strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") {
				page.document, err = html.Parse(strings.NewReader(page.Body))
				apptest.Must(e.t, err)
			}
			if !yield(page) {
				return
			}
			for _, target := range page.links() {
				link, err := base.Parse(target)
				apptest.Must(e.t, err)
				if link.Scheme == "" && link.Host == "" && !strings.HasPrefix(link.Path, "/static/") && isNew(link) {
					queue = append(queue, link.RequestURI())
				}
			}
		}
	}
}

func (c crawled) nodes() []*html.Node {
	if c.document == nil {
		return nil
	}
	return slices.Collect(c.document.Descendants())
}

func (c crawled) links() []string {
	links := slices.Clone(c.Header.Values("Location"))
	for _, node := range c.nodes() {
		for _, attribute := range node.Attr {
			if attribute.Key == "href" || attribute.Key == "hx-get" {
				links = append(links, attribute.Val)
			}
		}
	}
	return links
}

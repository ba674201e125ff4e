package main

import "github.com/saltern/saltern/internal/advisory"

// feedFlags say where vendors' advisories come from.
type feedFlags struct {
	OSVURL     string `name:"osv-url" placeholder:"URL" help:"A mirror of OSV's bucket, or a folder, with an all.zip in a folder for each vendor. Giving it turns the feeds on."`
	KEVURL     string `name:"kev-url" placeholder:"URL" help:"A mirror of CISA's catalogue of exploited CVEs, or a file. Giving it turns that feed on."`
	FeedCAFile string `name:"feed-ca-file" type:"path" placeholder:"FILE" help:"The authority that signed the certificate of a mirror or a proxy, if the system does not trust it."`
}

func (f feedFlags) options() advisory.Options {
	return advisory.Options{OSVURL: f.OSVURL, KEVURL: f.KEVURL, CAFile: f.FeedCAFile, PublicOSV: advisory.PublicOSV, PublicKEV: advisory.PublicKEV}
}

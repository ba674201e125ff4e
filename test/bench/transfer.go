package main

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"strings"
)

var assetPattern = regexp.MustCompile(`/static/[^"'#)\s]+`)

// weights adds up what each page moves on its first load, and checks that no asset moves again on the next.
func (b *bench) weights(ctx context.Context) error {
	sizes := map[string]int{}
	for _, p := range b.pageList() {
		document, err := b.admin.get(ctx, p.path)
		if err != nil {
			return err
		}
		html, err := document.text()
		if err != nil {
			return err
		}
		total, counted := len(document.body), map[string]bool{}
		for _, path := range assetPattern.FindAllString(string(html), -1) {
			if _, known := sizes[path]; !known {
				asset, err := b.admin.get(ctx, path)
				if err != nil {
					return err
				}
				if !strings.Contains(asset.header.Get("Cache-Control"), "immutable") {
					return fmt.Errorf("%s is not cached for good", path)
				}
				sizes[path] = len(asset.body)
			}
			if !counted[path] {
				total, counted[path] = total+sizes[path], true
			}
		}
		b.note("First load with assets, KB", p.name, float64(total)/1000)
	}
	return nil
}

// exports fetches what has no pages, and notes the memory that each takes.
func (b *bench) exports(ctx context.Context) error {
	log.Print("exporting")
	for _, path := range []string{"/minions.csv", "/api/minions", "/api/patches", "/api/keys", "/api/packages", "/api/packages/openssl",
		"/audit/export.csv", "/compliance/hosts.csv"} {
		got, err := b.admin.get(ctx, path)
		if err != nil {
			return err
		}
		b.note("Exports, seconds", path, got.took.Seconds())
		if err := b.notePeak(path); err != nil {
			return err
		}
	}
	return nil
}

package patch

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// taskPrune deletes what no minion says of a repository any more. An error's text can differ at every refresh.
const taskPrune schedule.Kind = "patch.prune_repositories"

var (
	// A token can stand alone before the host, or be the whole of a query.
	userInfo = regexp.MustCompile(`://[^\s/]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s?]*\?)[^\s'"]+`)
)

// maskLogins hides the credentials that an id or a message has before a host's name, and what else looks like a secret.
func maskLogins(text string) string {
	if strings.Contains(text, "@") {
		text = userInfo.ReplaceAllLiteralString(text, "://"+callformat.RedactedText+"@")
	}
	return callformat.MaskSecrets(text)
}

// maskAddresses hides the queries too.
func maskAddresses(text string) string {
	if text = maskLogins(text); strings.Contains(text, "?") {
		text = urlQuery.ReplaceAllString(text, "${1}"+callformat.RedactedText)
	}
	return text
}

// repositoriesOf returns a status's repositories in order of id, fit to be stored. The formula has masked them, but a minion can send anything.
func repositoriesOf(status salt.PatchStatus) []salt.Repository {
	repositories := slicex.Map(status.Repositories, func(r salt.Repository) salt.Repository {
		r.ID, r.Name, r.URL = field(maskLogins(r.ID)), field(maskAddresses(r.Name)), field(maskAddresses(r.URL))
		r.Problem = postgres.Clip(postgres.Text(maskAddresses(r.Problem)), maxFailureBytes)
		return r
	})
	slices.SortStableFunc(repositories, func(a, b salt.Repository) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(repositories, func(a, b salt.Repository) bool { return a.ID == b.ID && (a.Problem != "" || b.Problem == "") })
}

func repositoryDigest(r salt.Repository) string {
	expiry := ""
	if r.KeyExpires != nil {
		expiry = strconv.FormatInt(r.KeyExpires.Unix(), 10)
	}
	return postgres.Digest(r.ID, r.Name, r.URL, strconv.FormatBool(r.Vendor), r.Problem, expiry)
}

// storeRepositories gives each of the figures the rows of its minion's repositories.
func storeRepositories(ctx context.Context, tx pgx.Tx, figures []store.RecordFiguresParams, each [][]salt.Repository) error {
	if err := store.New(tx).KeepRepositories(ctx); err != nil {
		return err
	}
	ids, err := postgres.InternByDigest(ctx, tx, "SELECT id FROM repositories WHERE digest = wanted", slices.Concat(each...), repositoryDigest,
		func(digests []string, missing []salt.Repository) error {
			var batch pgx.Batch
			for i, r := range missing {
				batch.Queue(`INSERT INTO repositories (digest, key, name, url, vendor, problem, key_expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
					digests[i], r.ID, r.Name, r.URL, r.Vendor, r.Problem, r.KeyExpires)
			}
			return tx.SendBatch(ctx, &batch).Close()
		})
	if err != nil {
		return fmt.Errorf("store repositories: %w", err)
	}
	for i, own := range each {
		figures[i].RepositoryIds, ids = append([]int32{}, ids[:len(own)]...), ids[len(own):]
	}
	return nil
}

func (s *Service) readRepositories(ctx context.Context, ids []int32) (map[int32]salt.Repository, error) {
	rows, err := store.New(s.DB).RepositoriesByID(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read repositories: %w", err)
	}
	found := make(map[int32]salt.Repository, len(rows))
	for _, row := range rows {
		found[row.ID] = salt.Repository{ID: row.Key, Name: row.Name, URL: row.Url, Vendor: row.Vendor, Problem: row.Problem, KeyExpires: row.KeyExpiresAt}
	}
	return found, nil
}

// pruneRepositories follows each round of scans. It waits for none of them, and so may have to come back.
func (s *Service) pruneRepositories(ctx context.Context, _ string) (time.Duration, error) {
	next := upkeepCheck
	err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if free, err := store.New(tx).TryLockRepositories(ctx); err != nil || !free {
			return err
		}
		next = schedule.Done
		return store.New(tx).DeleteUnusedRepositories(ctx)
	})
	return next, err
}

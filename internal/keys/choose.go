package keys

import (
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/hostlist"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// listing is a master's keys by id.
type listing map[string][]salt.Key

func listingOf(keys []salt.Key) listing {
	return slicex.GroupBy(keys, func(key salt.Key) string { return key.ID })
}

func (l listing) find(bucket salt.Bucket, id string) (salt.Key, bool) {
	i := slices.IndexFunc(l[id], func(key salt.Key) bool { return key.Bucket == bucket })
	if i < 0 {
		return salt.Key{}, false
	}
	return l[id][i], true
}

func (l listing) holds(key salt.Key) bool {
	listed, found := l.find(key.Bucket, key.ID)
	return found && listed.Fingerprint == key.Fingerprint
}

// sameFingerprint ignores how the given one is written.
func sameFingerprint(given string, listed salt.Key) bool {
	plain, ok := hostlist.Fingerprint(given)
	return ok && listed.Is(plain)
}

// choose completes each result's selector from a fresh listing, or refuses it.
func choose(r request, results []*Result, listed listing) {
	type slot struct {
		id     string
		bucket salt.Bucket
	}
	taken := map[slot]bool{}
	byID := map[string][]*Result{}
	for _, result := range results {
		key, err := listed.pick(result.Selector)
		if err == nil {
			result.Bucket, result.Fingerprint = key.Bucket, key.Fingerprint
			err = listed.allow(r, key, result.Replaces)
		}
		if err == nil && taken[slot{key.ID, key.Bucket}] {
			err = conflict("duplicate_key", "The %s key of %s is named twice.", key.Bucket, key.ID)
		}
		if err != nil {
			result.fail(err)
			continue
		}
		taken[slot{key.ID, key.Bucket}] = true
		byID[key.ID] = append(byID[key.ID], result)
	}
	for id, rivals := range byID {
		if len(rivals) == 1 || r.verb == Delete {
			continue
		}
		for _, rival := range rivals {
			rival.fail(conflict("ambiguous_key", "Two keys of %s are chosen, and one would overwrite the other. Choose one.", id))
		}
	}
}

func (l listing) pick(selector Selector) (salt.Key, error) {
	id, sameID := selector.ID, l[selector.ID]
	if len(sameID) == 0 {
		return salt.Key{}, notFound()
	}
	matches := slicex.Filter(sameID, func(key salt.Key) bool { return selector.Bucket == "" || key.Bucket == selector.Bucket })
	if len(matches) == 0 {
		return salt.Key{}, conflict("key_moved", "The key of %s is no longer %s; it is %s.", id, selector.Bucket, sameID[0].Bucket)
	}
	matches = slices.DeleteFunc(matches, func(key salt.Key) bool {
		return selector.Fingerprint != "" && !sameFingerprint(selector.Fingerprint, key)
	})
	switch len(matches) {
	case 0:
		return salt.Key{}, conflict("fingerprint_changed", "The key of %s has another fingerprint than the one you saw. Check it again.", id)
	case 1:
		return matches[0], nil
	}
	return salt.Key{}, conflict("ambiguous_key", "%s has a key that is %s and one that is %s. Say which with ?bucket=.", id, matches[0].Bucket, matches[1].Bucket)
}

// allow refuses a change that would do nothing, or affect another key of the id.
// Salt turns away every machine whose id has a rejected key, whichever key it shows.
func (l listing) allow(r request, key salt.Key, replaces string) error {
	other := func(bucket salt.Bucket) bool {
		_, found := l.find(bucket, key.ID)
		return found && bucket != key.Bucket
	}
	switch to := r.verb.destination(); {
	case !key.Changeable():
		return fault.New(fault.Invalid, "unsafe_id", "Salt would read the id %s as a path. Change this key on the master.", key.ID)
	case r.verb == Delete:
		return nil
	case key.Fingerprint == "":
		return conflict("fingerprint_unknown", "The master gave no fingerprint for the key of %s. Try again.", key.ID)
	case key.Bucket == to:
		return conflict("no_change", "The key of %s is already %s.", key.ID, key.Bucket)
	case to == salt.Accepted && other(salt.Rejected):
		return conflict("id_rejected", "%s also has a rejected key, so Salt would still turn it away. Delete that one first.", key.ID)
	case r.verb == Replace:
		return l.allowReplace(key, replaces)
	case r.verb == Accept && key.Bucket == salt.Denied && other(salt.Accepted):
		return conflict("would_replace_key", "%s already has an accepted key, which this would overwrite. If you mean that, replace it.", key.ID)
	case other(to):
		return conflict("would_replace_key", "%s already has another %s key, which this would overwrite. Delete that one first.", key.ID, to)
	case r.verb == Reject && other(salt.Accepted):
		return conflict("would_lock_out", "Rejecting this key would also lock out the accepted %s. Delete it instead.", key.ID)
	case r.verb == Accept && r.bulk && key.Bucket == salt.Denied:
		return conflict("denied_key", "The key of %s was denied because another machine had the id. Accept it by itself.", key.ID)
	}
	return nil
}

func (l listing) allowReplace(key salt.Key, replaces string) error {
	accepted, found := l.find(salt.Accepted, key.ID)
	switch {
	case !found || key.Bucket != salt.Denied:
		return conflict("nothing_to_replace", "%s does not have both an accepted and a denied key.", key.ID)
	case !sameFingerprint(replaces, accepted):
		return conflict("fingerprint_changed", "The accepted key of %s has another fingerprint than the one you saw. Check it again.", key.ID)
	}
	return nil
}

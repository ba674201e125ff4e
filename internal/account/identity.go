package account

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// identity is what a provider says of a person. Only the subject identifies them.
type identity struct {
	subject string
	claims  map[string]any
}

// addUserInfo fills in the claims that some providers keep out of the ID token.
func (i identity) addUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token) error {
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	var claims map[string]any
	if err == nil {
		err = info.Claims(&claims)
	}
	if err != nil {
		// The library's error can hold the provider's answer, which can quote the access token.
		return providerDown(errors.New("read the user's details: " + strings.ReplaceAll(err.Error(), tokens.AccessToken, "[token]")))
	}
	if info.Subject != i.subject {
		return signInFailed(fmt.Errorf("asked about %q and was told about %q", i.subject, info.Subject), "The identity provider's answers are about different people.")
	}
	for name, value := range claims {
		if i.claims[name] == nil {
			i.claims[name] = value
		}
	}
	return nil
}

// groups reads a claim that is a list of names or one name, and reports whether it is there.
func (i identity) groups(claim string) (names []string, listed bool) {
	// A claim's own name may have dots, as a URL does.
	value := i.claims[claim]
	if value == nil {
		value = i.claims
		for step := range strings.SplitSeq(claim, ".") {
			object, _ := value.(map[string]any)
			value = object[step]
		}
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if name, ok := item.(string); ok {
			names = append(names, name)
		}
	}
	return names, value != nil
}

// withholds reports whether the provider says that it left a claim out, as Entra does past 200 groups.
func (i identity) withholds(claim string) bool {
	elsewhere, _ := i.claims["_claim_names"].(map[string]any)
	return elsewhere[claim] != nil || claim == "groups" && i.claims["hasgroups"] == true
}

func (i identity) text(claim string) string {
	text, _ := i.claims[claim].(string)
	return strings.TrimSpace(text)
}

// usernames returns a name for a new user, and one for when that is taken.
func (i identity) usernames(issuer string) (preferred, fallback string) {
	sum := sha256.Sum256([]byte(issuer + "\x00" + i.subject))
	suffix := "-" + hex.EncodeToString(sum[:4])
	for _, name := range []string{i.text("preferred_username"), i.text("email"), i.subject} {
		if isUsername(name+suffix) && name != "" {
			return name, name + suffix
		}
	}
	return "user" + suffix, "user-" + hex.EncodeToString(sum[:16])
}

func (i identity) displayName(fallback string) string {
	if name := cmp.Or(i.text("name"), i.text("preferred_username")); checkText("A name", name, 1, maxNameLength) == nil {
		return name
	}
	return fallback
}

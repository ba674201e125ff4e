package ui

import (
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
)

// EncodeName packs a minion's name into one form value. Browsers rewrite line
// breaks in forms, and an id may hold any character, so it is escaped.
func EncodeName(master, id string) string {
	return url.QueryEscape(master) + "/" + url.QueryEscape(id)
}

// DecodeName reverses EncodeName. Anything else gives a name that no minion has.
func DecodeName(value string) fleet.Name {
	escapedMaster, escapedID, _ := strings.Cut(value, "/")
	master, masterErr := url.QueryUnescape(escapedMaster)
	id, idErr := url.QueryUnescape(escapedID)
	if masterErr != nil || idErr != nil {
		return fleet.Name{}
	}
	return fleet.Name{Master: master, ID: id}
}

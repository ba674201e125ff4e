// Package group keeps named sets of minions, and who was in each when.
package group

import (
	"github.com/saltern/saltern/internal/fleet"
)

// Service edits groups and keeps their membership current.
type Service struct {
	fleet *fleet.Service
}

// NewService returns the service and registers its background task.
func NewService(fleet *fleet.Service) *Service {
	return &Service{fleet}
}

-- +goose Up

-- holds are the packages that the package manager keeps as they are, whether or not they have updates.
-- reboot_only_services are those of stale_services that cannot be restarted.
-- interrupted says that the package database needs repair, even if no package is half-configured.
ALTER TABLE scans ADD COLUMN holds text[] NOT NULL DEFAULT '{}', ADD COLUMN old_kernels text[] NOT NULL DEFAULT '{}',
    ADD COLUMN reboot_only_services text[] NOT NULL DEFAULT '{}', ADD COLUMN boot_full boolean NOT NULL DEFAULT false,
    ADD COLUMN interrupted boolean NOT NULL DEFAULT false;

-- +goose Up

-- A calendar token opens the iCalendar feed and nothing else. No other token opens that.
ALTER TABLE api_tokens ADD COLUMN calendar boolean NOT NULL DEFAULT false;

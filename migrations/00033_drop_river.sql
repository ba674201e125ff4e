-- +goose Up
-- River only carried tasks to workers. Each task is still in tasks, and runs when its lease ends.
-- Only our own schema is touched, as another program on the search path may use River.
-- +goose StatementBegin
DO $$
BEGIN
    EXECUTE format('DROP TABLE IF EXISTS %1$I.river_job, %1$I.river_leader, %1$I.river_queue, %1$I.river_notification, %1$I.river_migration', current_schema());
    EXECUTE format('DROP TYPE IF EXISTS %I.river_job_state CASCADE', current_schema());
END
$$;
-- +goose StatementEnd

-- +goose Up
SET LOCAL lock_timeout = '500ms';

ALTER TABLE presstime.kind ADD next_poll_at timestamptz;
COMMENT ON COLUMN presstime.kind.next_poll_at IS 'For a deadline rule, by when its table should have been scanned again. After that a standby scans it.';

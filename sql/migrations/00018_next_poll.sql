-- +goose Up
SET LOCAL lock_timeout = '500ms';

ALTER TABLE presstime.kind ADD next_poll_at timestamptz, ADD rests_until timestamptz;
COMMENT ON COLUMN presstime.kind.next_poll_at IS 'For a deadline rule, by when its table should have been scanned again. After that a standby scans it.';
COMMENT ON COLUMN presstime.kind.rests_until IS 'For a rule whose due is text, until when its rows may have to wait, as each scan reads them all.';

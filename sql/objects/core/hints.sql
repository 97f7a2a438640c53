-- Waking the leader before its next poll.

-- A transaction that has notified cannot be prepared, so where the server allows that, the poll has to do.
CREATE OR REPLACE FUNCTION presstime.hint(kind text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('presstime', kind) WHERE current_setting('max_prepared_transactions') = '0';
END
$$;
COMMENT ON FUNCTION presstime.hint IS 'Has the leader look for work of a kind, or of a family such as deliver, when this transaction commits.';

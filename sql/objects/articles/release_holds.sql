-- Keeping the members of a release from going out alone.

CREATE OR REPLACE VIEW presstime.held_news AS
SELECT news_id FROM presstime.release_member WHERE open AND NOT take_down AND NOT deleted;
GRANT SELECT ON presstime.held_news TO PUBLIC;
COMMENT ON VIEW presstime.held_news IS 'News that only its release may publish.';

-- A poller for schema version 11 publishes with a statement of its own, which knows neither releases nor
-- presstime.correction. Its history is told from a later poller's by having no started_at.
CREATE OR REPLACE FUNCTION presstime.follow_old_poller() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  PERFORM presstime.assert(false, format('news %s goes out only with its release', h.news_id))
  FROM presstime.held_news h WHERE h.news_id = NEW.key::bigint;
  DELETE FROM presstime.correction c WHERE c.news_id = NEW.key::bigint;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.follow_old_poller FROM PUBLIC;
COMMENT ON FUNCTION presstime.follow_old_poller IS 'Fails an older poller''s batch that has a member of a release.';

CREATE OR REPLACE TRIGGER follow_old_poller AFTER INSERT ON presstime.done FOR EACH ROW
  WHEN (NEW.started_at IS NULL AND NEW.kind = 'publish' AND NEW.key ~ '^-?[0-9]+$') EXECUTE FUNCTION presstime.follow_old_poller();

-- That poller then halves its batch, and records the first member that stands alone as failed. It passes over
-- parked rows, so all that are due are parked at once, with no event. The views leave them out.
CREATE OR REPLACE FUNCTION presstime.park_members() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM presstime.held_news h WHERE h.news_id = NEW.key::bigint) THEN
    RETURN NEW;
  END IF;
  IF NOT EXISTS (SELECT FROM presstime.failure f
                 WHERE f.kind = 'publish' AND f.key = NEW.key AND f.row_version = NEW.row_version AND f.next_attempt_at IS NULL) THEN
    INSERT INTO presstime.failure AS f (kind, key, row_version, attempts, last_error)
    SELECT 'publish', n.id::text, n.xmin, 0, 'it goes out only with its release'
    FROM presstime.held_news h JOIN wm_news n ON n.id = h.news_id
    WHERE n.status IN (4, 8) AND coalesce(presstime.instant(n.publish_time), '-infinity') <= now() ORDER BY n.id
    ON CONFLICT (kind, key) DO UPDATE SET (row_version, attempts, next_attempt_at, last_error) = (excluded.row_version, 0, NULL, excluded.last_error)
    WHERE NOT f.row_version = excluded.row_version OR f.next_attempt_at IS NOT NULL;
  END IF;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.park_members FROM PUBLIC;
COMMENT ON FUNCTION presstime.park_members IS 'Has an older poller pass over the members of releases.';

CREATE OR REPLACE TRIGGER park_members BEFORE INSERT ON presstime.failure FOR EACH ROW
  WHEN (NEW.kind = 'publish' AND NEW.key ~ '^-?[0-9]+$' AND pg_trigger_depth() = 0) EXECUTE FUNCTION presstime.park_members();

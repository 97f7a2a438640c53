-- Ending the preview links of a rejected news, whoever rejects it.

CREATE OR REPLACE FUNCTION presstime.end_previews() RETURNS trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
  DELETE FROM presstime.preview_link WHERE news_id = OLD.id;
  RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.end_previews FROM PUBLIC;
COMMENT ON FUNCTION presstime.end_previews IS 'Deletes the preview links of a rejected news, so that none shows what is written next.';

CREATE OR REPLACE TRIGGER presstime_end_previews AFTER UPDATE ON wm_news FOR EACH ROW
  WHEN (NEW.status = 2 AND OLD.status IS DISTINCT FROM 2) EXECUTE FUNCTION presstime.end_previews();

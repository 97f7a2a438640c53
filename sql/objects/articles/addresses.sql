-- Addresses that a sink cannot reach.

CREATE OR REPLACE FUNCTION presstime.forget_addresses(prefix text) RETURNS bigint
  LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
  articles bigint[];
BEGIN
  IF coalesce(prefix, '') = '' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'name an address, or the beginning that several share';
  END IF;
  WITH forgotten AS (
    UPDATE presstime.copy SET unreached = ARRAY(SELECT address FROM unnest(unreached) address WHERE NOT starts_with(address, prefix))
    WHERE EXISTS (SELECT FROM unnest(unreached) address WHERE starts_with(address, prefix))
    RETURNING article_id
  )
  SELECT ARRAY(SELECT DISTINCT article_id FROM forgotten) INTO articles;
  UPDATE ap_article a SET static_url = NULL WHERE a.id = ANY (articles) AND starts_with(a.static_url, prefix);
  DELETE FROM presstime.former_url f WHERE f.article_id = ANY (articles) AND starts_with(f.url, prefix);
  PERFORM presstime.queue_resyncs(articles, false);
  RETURN cardinality(articles);
END
$$;
REVOKE EXECUTE ON FUNCTION presstime.forget_addresses FROM PUBLIC;
COMMENT ON FUNCTION presstime.forget_addresses IS 'Says that nothing is shown any longer at the unreached addresses that begin with this. Returns how many articles had one.';

-- After three seconds with no fault of a replica or the database, the leader's file is in force.
-- So a reload and a rollback take effect, and a stale leader gives way.
WITH agreed AS (
  SELECT k.kind, range_agg(t.during * f.given * k.during) AS during
  FROM term t JOIN file f ON f.client = t.client AND f.given && t.during JOIN in_force k ON k.edition = f.edition
  GROUP BY k.kind
), calm AS (
  SELECT multirange(tstzrange(began, quiet)) * (SELECT range_agg(during) FROM term)
         - (SELECT coalesce(range_agg(during), '{}') FROM trouble WHERE hit <> '') AS during
  FROM chaos.run
)
SELECT format('%s was not as the leader''s file has it from %s to %s', kind, lower(stretch), upper(stretch))
FROM (SELECT DISTINCT kind FROM in_force) k LEFT JOIN agreed USING (kind), calm, unnest(calm.during - coalesce(agreed.during, '{}')) stretch
WHERE upper(stretch) - lower(stretch) > interval '3 seconds'

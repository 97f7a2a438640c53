-- Once every replica and the database have had three quiet seconds to reload, no job is done by an older file.
SELECT format('%s was done at %s by %s with edition %s, though the next came at %s', a.what, a.committed, a.client, a.edition, r.at)
FROM audit a JOIN chaos.reload r ON r.edition = a.edition + 1 AND r.at < a.committed, tstzrange(r.at, greatest(r.at, a.committed)) since
WHERE EXISTS (SELECT FROM unnest(multirange(since) - (SELECT coalesce(range_agg(during), '{}') FROM trouble WHERE hit <> '' AND during && since)) calm
              WHERE upper(calm) - lower(calm) > interval '3 seconds')

-- Every schedule, with the first of its triggers and retries. Parked slots cost nothing here.
SELECT s.kind, s.spec, s.timezone, s.next_slot, k.paused, now() AS now, queued.key AS queued_key, queued.at AS queued_at,
       queued.is_retry IS TRUE AS queued_is_retry
FROM presstime.schedule s
JOIN presstime.kind k USING (kind)
LEFT JOIN LATERAL (
  (SELECT f.key, f.next_attempt_at AS at, true AS is_retry FROM presstime.failure f
   WHERE f.kind = s.kind AND f.next_attempt_at IS NOT NULL
     AND (SELECT true FROM presstime.schedule_run r WHERE r.kind = f.kind AND r.key = f.key)
   ORDER BY f.next_attempt_at, f.key LIMIT 1)
  UNION ALL
  SELECT r.key, least(r.slot, now()), false FROM presstime.schedule_run r
  WHERE r.kind = s.kind AND r.triggered
    AND (SELECT true FROM presstime.failure f WHERE f.kind = r.kind AND f.key = r.key) IS NULL
  ORDER BY at LIMIT 1
) queued ON true

-- Records slots as skipped and moves past them, unless someone else is at it or has been.
WITH held AS MATERIALIZED (
  SELECT kind FROM presstime.schedule
  WHERE kind = {{quote .Kind}} AND presstime.may_work(kind, {{quote .Digest}}) FOR NO KEY UPDATE SKIP LOCKED
),

moved AS MATERIALIZED (
  SELECT kind, presstime.advance_schedule(kind, {{.At .Seen}}, {{.At .Slot}}, {{.At .Next}}) AS ours FROM held
),

recorded AS (
  INSERT INTO presstime.done (kind, key, due_at, done_at, poller, outcome)
  SELECT kind, presstime.slot_key(slot), slot, now(), {{quote .Poller}}, 'skipped'
  FROM moved, unnest({{quoteAll .Skipped}}::timestamptz[]) slot WHERE ours
)

SELECT coalesce((SELECT CASE WHEN ours THEN 'skipped' ELSE 'gone' END FROM moved), 'busy') AS outcome

-- Charges a run an attempt. A slot is also set aside with its window, so that later slots go on.
WITH held AS MATERIALIZED (
  SELECT kind, previous_slot FROM presstime.schedule WHERE kind = {{quote .Kind}} FOR NO KEY UPDATE SKIP LOCKED
),

failed AS MATERIALIZED (
  {{- if .Key}}
  SELECT kind, key, slot FROM presstime.schedule_run JOIN held USING (kind) WHERE key = {{quote .Key}}
  FOR UPDATE OF schedule_run
  {{- else}}
  INSERT INTO presstime.schedule_run (kind, key, slot, previous_slot, triggered)
  SELECT kind, presstime.slot_key({{.At .Slot}}), {{.At .Slot}}, previous_slot, false FROM held
  WHERE presstime.advance_schedule(kind, {{.At .Seen}}, {{.At .Slot}}, {{.At .Next}})
  ON CONFLICT DO NOTHING
  RETURNING kind, key, slot
  {{- end}}
)

-- Nobody edits a run, so its version is constant.
SELECT coalesce(
  (SELECT CASE WHEN presstime.fail(kind, key, '0', slot, {{quote .Cause}}, {{.Retry.MaxAttempts}}, {{interval .Retry.Backoff}})
               THEN 'failed' END FROM failed),
  (SELECT 'gone' FROM held),
  'busy') AS outcome

-- Registers a sink. One that keeps copies from now on has yet to hear of the articles that are hidden already.
WITH registered AS (
  INSERT INTO presstime.kind AS k (kind, events, keeps_copies) VALUES ({{quote .Kind}}, {{quoteAll .Patterns}}, {{.Copies}})
  ON CONFLICT (kind) DO UPDATE SET events = excluded.events, keeps_copies = excluded.keeps_copies
  WHERE (k.events, k.keeps_copies) <> (excluded.events, excluded.keeps_copies)
  RETURNING kind
)
SELECT {{if .Copies}}presstime.resync_hidden(kind) IS NOT NULL{{else}}true{{end}} FROM registered

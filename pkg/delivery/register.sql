-- Registers a sink. One that keeps copies from now on has yet to hear of the articles that are hidden already. If an
-- older poller has had it, that waits until this one is at work, so as to include what the older one leaves undone.
WITH registered AS (
  INSERT INTO presstime.kind AS k (kind, events, keeps_copies) VALUES ({{quote .Kind}}, {{quoteAll .Patterns}}, {{.Copies}})
  ON CONFLICT (kind) DO UPDATE SET events = excluded.events, keeps_copies = {{.Copies}} AND (k.keeps_copies OR {{.AtWork}})
  WHERE (k.events, k.keeps_copies) <> (excluded.events, {{.Copies}} AND (k.keeps_copies OR {{.AtWork}}))
  RETURNING kind, keeps_copies
)
SELECT {{if .Copies}}presstime.resync_hidden(kind) IS NOT NULL{{else}}true{{end}} FROM registered WHERE keeps_copies

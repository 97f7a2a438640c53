-- Stores a folder's new mark, and returns whether that is the one in force. Of two pollers that start at once, the first wins.
INSERT INTO presstime.folder AS f (kind, dir, path, mark)
SELECT {{quote .Kind}}, {{quote .Dir}}, {{quote .Path}}, {{quote .Mark}} WHERE {{.MayWork}}
{{- if .Replace}}
ON CONFLICT (kind, dir) DO UPDATE SET path = excluded.path, mark = excluded.mark, batches = 0 WHERE f.mark <> excluded.mark;

-- What failed for want of the folder need wait no longer.
UPDATE presstime.delivery SET last_error = NULL, next_attempt_at = due_at
WHERE kind = {{quote .Kind}} AND last_error IS NOT NULL AND next_attempt_at IS NOT NULL AND (SELECT {{.MayWork}});

-- This folder may have any hidden article. They are queued now, so that a resync that is cut short leaves none unlisted.
SELECT presstime.resync_hidden(kind) IS NOT NULL
{{- else}}
ON CONFLICT (kind, dir) DO NOTHING;

SELECT true
{{- end}}
FROM presstime.folder WHERE kind = {{quote .Kind}} AND mark = {{quote .Mark}}

-- What the table says of one row. Only a row that matches is sure to have a due that can be evaluated.
WITH presstime_row (key, matches, placeholder, due_at, notified, in_window) AS (
  SELECT {{.KeyText}}, ({{.Where}}) IS TRUE,
         CASE WHEN ({{.Where}}) THEN {{template "placeholder" .}} END, CASE WHEN ({{.Where}}) THEN {{template "instant" .}} END,
         {{- if .Notifies}}
         CASE WHEN ({{.Where}}) THEN NOT {{template "not_notified" .}} END, CASE WHEN ({{.Where}}) THEN {{template "in_window" .}} END
         {{- else}} false, true{{end}}
  FROM {{.Relation}} WHERE {{.HasKey (quote .Sought)}}
)
SELECT key, matches, placeholder IS TRUE AS placeholder, CASE WHEN due_at < '10000-01-01' THEN presstime.finite(due_at) END AS due_at,
       notified IS TRUE AS notified, in_window IS TRUE AS in_window,
       CASE WHEN due_at <= now() THEN NOT EXISTS (SELECT FROM {{.Relation}} WHERE {{.HasKey (quote .Sought)}} {{.Lock}}) ELSE false END AS locked
FROM presstime_row

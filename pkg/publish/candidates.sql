-- The rows that a batch would have claimed.
SELECT n.id::text AS key, n.xmin::text AS row_version, {{template "due_at" .}} AS due_at,
       coalesce(n.publish_time, '-infinity')::text AS time, n.id,
       {{template "incomplete"}} AS incomplete
{{template "batch" .}}

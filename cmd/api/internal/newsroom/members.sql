-- The members of a release. A full join is never a nested loop, whatever the statistics say.
SELECT m.news_id AS id, CASE WHEN m.take_down THEN 'takeDown' ELSE 'publish' END AS action, coalesce(m.problem, '') AS problem,
       coalesce(n.title, '') AS title, n.enable IS NOT DISTINCT FROM 0 AS down
FROM ((SELECT news_id, take_down FROM presstime.release_member WHERE release_id = {{.}}) listed
      FULL JOIN presstime.release_problems({{.}}) USING (news_id)) m
JOIN presstime.release r ON r.id = {{.}}
LEFT JOIN LATERAL (SELECT title, enable FROM wm_news WHERE id = m.news_id LIMIT 1) n ON true
ORDER BY m.problem IS NULL, {{template "pending"}} DESC, m.take_down, m.news_id

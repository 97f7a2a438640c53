-- A release happens in one commit, or not at all. Its members are locked by then, so seq orders what happens to each.
WITH done AS (
  SELECT d.id AS release, d.xid, max(p.seq) AS seq FROM deed d JOIN deed p ON p.release = d.id AND p.xid = d.xid
  WHERE d.matter = 'release' GROUP BY d.id, d.xid
)
SELECT format('release %s went out in %s commits', release, count(*)) FROM done GROUP BY release HAVING count(*) > 1
UNION ALL
SELECT format('release %s went out without news %s', release, m.id)
FROM done JOIN chaos.member m USING (release)
WHERE NOT m.take_down AND NOT EXISTS (SELECT FROM deed d WHERE d.matter = 'publish' AND d.id = m.id AND d.xid = done.xid)
UNION ALL
SELECT format('release %s went out and left news %s up', release, m.id)
FROM done JOIN chaos.member m USING (release)
WHERE m.take_down AND (SELECT a.down FROM audit a WHERE a.what = 'enable' AND a.id = m.id AND (a.seq < done.seq OR a.xid = done.xid)
                       ORDER BY a.seq DESC LIMIT 1) IS NOT TRUE

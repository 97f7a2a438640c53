-- Releases, as editors and operators read them.

CREATE OR REPLACE VIEW presstime.release_jobs AS
SELECT 'release' AS kind,
       r.id::text AS key,
       CASE WHEN f.key IS NOT NULL THEN presstime.failure_state(f.next_attempt_at)
            WHEN {{template "release_has_come"}} THEN 'due'
            ELSE 'scheduled' END AS state,
       r.due_at,
       coalesce(f.attempts, 0) AS attempts,
       f.next_attempt_at,
       f.last_error,
       greatest(r.due_at, r.set_at) AS late_from
FROM presstime.release r
LEFT JOIN presstime.failure f ON {{template "release_failure"}}
WHERE r.state = 'open';
COMMENT ON VIEW presstime.release_jobs IS 'The part of jobs that is releases.';

CREATE OR REPLACE VIEW presstime.release_counts AS
SELECT 'release' AS kind,
       count(*) FILTER (WHERE state = 'scheduled') AS scheduled,
       count(*) FILTER (WHERE state = 'due') AS due,
       count(*) FILTER (WHERE state = 'retrying') AS retrying,
       count(*) FILTER (WHERE state = 'failed') AS failed,
       min(late_from) FILTER (WHERE state IN ('due', 'retrying')) AS oldest_due_at,
       (array_agg(last_error ORDER BY due_at DESC) FILTER (WHERE last_error IS NOT NULL))[1] AS last_error
FROM presstime.release_jobs;
COMMENT ON VIEW presstime.release_counts IS 'The part of dashboard that is releases.';

CREATE OR REPLACE VIEW presstime.releases AS
SELECT r.id, CASE WHEN presstime.sees_unpublished() THEN r.name END AS name, r.due_at, r.state, r.closed_at,
       (SELECT count(*) FROM presstime.release_member m WHERE m.release_id = r.id) AS members,
       (SELECT count(*) FROM presstime.release_problems(r.id) WHERE r.state = 'open') AS problems
FROM presstime.release r;
COMMENT ON VIEW presstime.releases IS 'Every release, until the retention ends for one that is closed.';
COMMENT ON COLUMN presstime.releases.id IS 'Its key in jobs and history.';
COMMENT ON COLUMN presstime.releases.name IS 'What editors call it. NULL if it is withheld from this role.';
COMMENT ON COLUMN presstime.releases.due_at IS 'Its time.';
COMMENT ON COLUMN presstime.releases.state IS 'open, published or cancelled.';
COMMENT ON COLUMN presstime.releases.closed_at IS 'When it was published or cancelled.';
COMMENT ON COLUMN presstime.releases.members IS 'How many news it has.';
COMMENT ON COLUMN presstime.releases.problems IS 'How many of them would stop it if it were due now.';

CREATE OR REPLACE VIEW presstime.release_members AS
SELECT r.id AS release_id, m.news_id, CASE WHEN m.take_down THEN 'take_down' ELSE 'publish' END AS action, m.problem
FROM presstime.release r,
     LATERAL (SELECT news_id, take_down, problem -- A full join is never a nested loop, which would judge the release for each member.
              FROM (SELECT news_id, take_down FROM presstime.release_member WHERE release_id = r.id) listed
              FULL JOIN presstime.release_problems(r.id) USING (news_id)) m;
COMMENT ON VIEW presstime.release_members IS 'The news of each release.';
COMMENT ON COLUMN presstime.release_members.release_id IS 'The release.';
COMMENT ON COLUMN presstime.release_members.news_id IS 'The wm_news.';
COMMENT ON COLUMN presstime.release_members.action IS 'publish or take_down.';
COMMENT ON COLUMN presstime.release_members.problem IS 'Why it would stop the release if that were due now. NULL if it would not.';

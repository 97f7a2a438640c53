-- What a role that only reads the views is not shown: text that may be of an article that is not out.

-- The role is the session's, as current_user is the owner inside dashboard_rows.
CREATE OR REPLACE FUNCTION presstime.sees_unpublished() RETURNS boolean STABLE
{{- if .HasArticles}}
  RETURN has_table_privilege(coalesce(nullif(current_setting('role'), 'none')::name, session_user), 'presstime.failure'::regclass, 'SELECT');
{{- else}}
  RETURN true;
{{- end}}
COMMENT ON FUNCTION presstime.sees_unpublished IS 'Whether the views show this role titles, names of releases and whole errors. With articles, that takes SELECT on presstime.failure.';

-- A trigger, a rule's SQL or a destination may quote a title in any form, so only fixed words are let through.
-- STRICT lets the planner skip the parts of a view that have no error.
CREATE OR REPLACE FUNCTION presstime.shown_error(cause text) RETURNS text STABLE STRICT
  RETURN CASE WHEN presstime.sees_unpublished() THEN cause
              ELSE concat_ws(': ',
                     substring(cause FROM '^no author|^no channel|^older than the age limit|^waiting for a lock|^too slow|not approved|is paused|connection refused|HTTP [1-5][0-9]{2}|SQLSTATE [0-9A-Z]{5}'),
                     'details are withheld from this role, as they may quote an article that is not out') END;
COMMENT ON FUNCTION presstime.shown_error IS 'An error as the views show it to this role: whole, or only its sort.';

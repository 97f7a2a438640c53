-- Where bylines and channels come from. The views have the rights of their reader.

-- A constant, which the planner folds.
CREATE OR REPLACE FUNCTION presstime.layout() RETURNS text STABLE PARALLEL SAFE RETURN {{quote .Name}};
COMMENT ON FUNCTION presstime.layout IS 'The generation of leadnews, ap or wm. poller migrate --layout sets it.';

CREATE OR REPLACE VIEW presstime.byline WITH (security_invoker) AS
SELECT id, {{.UserColumn}} AS user_id, name FROM {{.AuthorTable}};
GRANT SELECT ON presstime.byline TO PUBLIC;
COMMENT ON VIEW presstime.byline IS 'The authors, each with the wm_news.user_id that it stands for.';

CREATE OR REPLACE VIEW presstime.news_channel WITH (security_invoker) AS
SELECT id, name, description FROM {{.ChannelTable}};
GRANT SELECT ON presstime.news_channel TO PUBLIC;
COMMENT ON VIEW presstime.news_channel IS 'The channels.';

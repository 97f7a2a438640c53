package database

// apiIndexes serve the API's lists. A publish adds an entry to only one of them.
var apiIndexes = []businessIndex{
	// News by status, but for the published, which the primary key serves. The coalesce also keeps
	// the planner from taking this for the publishing queue when its statistics are stale.
	{"wm_news_presstime_open", "wm_news (coalesce(status, 0), id) WHERE coalesce(status, 0) <> 9"},
	// A channel's feed. The feed of all channels merges these, which saves a second index.
	{"ap_article_presstime_feed", "ap_article (coalesce(channel_id, 0), coalesce(publish_time, '-infinity'), id)"},
}

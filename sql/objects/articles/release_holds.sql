-- Keeping the members of a release from going out alone.

CREATE OR REPLACE VIEW presstime.held_news AS
SELECT news_id FROM presstime.release_member WHERE open AND NOT take_down AND NOT deleted;
GRANT SELECT ON presstime.held_news TO PUBLIC;
COMMENT ON VIEW presstime.held_news IS 'News that only its release may publish.';

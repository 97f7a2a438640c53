-- A table in a publication, as under CREATE PUBLICATION ... FOR ALL TABLES, refuses a DELETE unless
-- its rows can be named. These two have no key, which every batch would have to pay for.

-- +goose Up
SET LOCAL lock_timeout = '500ms';
ALTER TABLE presstime.done REPLICA IDENTITY FULL;
ALTER TABLE presstime.tally REPLICA IDENTITY FULL;

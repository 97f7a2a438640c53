-- Rows for tables.sql: some overdue, most falling due over the next ten minutes, and one in trouble.

INSERT INTO demand_info (title, status, ddl) VALUES
  ('Proofread the festival guide', 2, to_char(current_date - 2, 'YYYY-MM-DD')),
  ('拍摄新年封面', 4, to_char(current_date - 3, 'YYYY"年"FMMM"月"FMDD"日"')),
  ('Map of the road closures', 2, to_char(now() + interval '90 seconds', 'YYYY/MM/DD HH24:MI:SS OF')),
  ('Spring supplement', 2, to_char(current_date + 30, 'YYYY-FMMM-FMDD')),
  ('Reader survey', 2, 'TBD');

INSERT INTO orders (status, signed_at)
SELECT 'signed', now() - interval '24 hours' + n * interval '15 seconds' FROM generate_series(0, 40) n;

INSERT INTO homework (title, deadline)
SELECT 'Exercise ' || n, now() + n * interval '40 seconds' - interval '35 seconds' FROM generate_series(1, 15) n;

WITH users AS (
  INSERT INTO app_user (name) VALUES ('City desk'), ('Sports desk'), ('Night desk') RETURNING id, name
)
INSERT INTO visit (user_id, visited_at)
SELECT id, now() - n * length(name) * interval '10 minutes' FROM users, generate_series(0, 150) n WHERE name <> 'Night desk';

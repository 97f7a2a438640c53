-- Tries due on each row by itself. It parks those for which that fails or, in a preview, only notes their keys.
DECLARE
  presstime_key     text;
  presstime_version xid;
  presstime_found   text[] := '{}';
BEGIN
  FOR presstime_key, presstime_version IN SELECT {{.KeyText}}, {{.Relation}}.xmin FROM {{.Relation}} WHERE {{.Matches}} LOOP
    BEGIN
      PERFORM {{.Source}} FROM {{.Relation}} WHERE {{.HasKey "presstime_key"}};
    EXCEPTION WHEN data_exception OR cardinality_violation OR raise_exception THEN
      IF {{if .Previews}}true{{else}}presstime.fail({{quote .Kind}}, presstime_key, presstime_version, now(), 'due fails for this row: ' || SQLERRM, 1, '0'){{end}} THEN
        presstime_found := presstime_found || presstime_key;
      END IF;
    END;
  END LOOP;
  PERFORM set_config('presstime.unreadable', presstime_found::text, true);
END

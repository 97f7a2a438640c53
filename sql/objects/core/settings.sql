-- What statements need to know of the installation.

CREATE OR REPLACE FUNCTION presstime.business_path() RETURNS text STABLE
  RETURN (SELECT string_agg(quote_ident(name), ', ' ORDER BY name = 'presstime', ordinal)
          FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, ordinal));
COMMENT ON FUNCTION presstime.business_path IS 'The search path, with presstime last if it is on it, so that it hides no table of the application.';

-- A constant, which the planner folds.
CREATE OR REPLACE FUNCTION presstime.timezone() RETURNS text STABLE PARALLEL SAFE RETURN {{quote .Zone}};
COMMENT ON FUNCTION presstime.timezone IS 'The zone of times written without one. poller migrate --timezone sets it.';

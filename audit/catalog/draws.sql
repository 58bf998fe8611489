-- When two draws are the same: in single precision, so that a simulator's float32 and a script's float64 are one value.
CREATE MACRO comparable(value) AS try_cast(value AS FLOAT) + 0::FLOAT;

-- DuckDB cannot know how many draws lie on disk, and in a join it would hold them all in memory. So they meet
-- other tables only through IN as a value, which always holds the other table.
CREATE MACRO draws_of(chosen) AS TABLE FROM draws WHERE (attempt IN (SELECT attempt FROM query_table(chosen))) IS TRUE;

CREATE VIEW episode_draws AS
FROM draws_of(links) JOIN (SELECT attempt, episode_index FROM links WHERE episode_index NOT NULL) USING (attempt);

-- For each attempt, hashes that are equal where the draws of a kind are, in any dataset. Null where it has none.
CREATE MACRO draw_hashes(source) AS TABLE
WITH declared AS (SELECT hash(run_id, name) AS declaration_key, * FROM parameters),
hashed AS (
    SELECT attempt, hash(run_id, parameter) AS key,
        key IN (SELECT declaration_key FROM declared WHERE category IN ('appearance', 'sensor')) AS is_visual,
        key IN (SELECT declaration_key FROM declared WHERE drawn_at = 'reset' AND distribution IS DISTINCT FROM 'constant') AS by_seed,
        hash(parameter, frame, comparable(value), label) AS rounded, hash(parameter, frame, value, label) AS exact
    FROM query_table(source)
)
SELECT
    attempt,
    -- All of them to the last bit, for telling whether two records are of one attempt.
    sum(exact) AS exact,
    -- What only the cameras see, and the rest.
    sum(rounded) FILTER (is_visual) AS visual,
    sum(rounded) FILTER (NOT is_visual) AS physical,
    -- What its own seed drew.
    sum(rounded) FILTER (by_seed) AS at_reset
FROM hashed GROUP BY attempt;

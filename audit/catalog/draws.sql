-- When two draws are the same: in single precision, so that a simulator's float32 and a script's float64 are one value.
CREATE MACRO comparable(value) AS try_cast(value AS FLOAT) + 0::FLOAT;

CREATE VIEW appearance_draws AS
SELECT attempt, run_id, parameter, drawn_at = 'build' AS at_build, comparable(value) AS value, label,
    coalesce(is_continuous, value <> round(value), false) AS is_continuous
FROM draws JOIN appearance_parameters USING (run_id, parameter)
WHERE frame IS NULL;

-- For each attempt, hashes that are equal where the draws of a kind are, in any dataset. Null where it has none.
CREATE VIEW draw_hashes AS
WITH hashed AS (
    SELECT attempt, drawn_at, distribution, coalesce(category IN ('appearance', 'sensor'), false) AS is_visual,
        hash(parameter, frame, comparable(value), label) AS rounded, hash(parameter, frame, value, label) AS exact
    FROM draws LEFT JOIN parameters ON draws.run_id = parameters.run_id AND parameter = name
)
SELECT
    attempt,
    -- All of them to the last bit, for telling whether two records are of one attempt.
    sum(exact) AS exact,
    -- What only the cameras see, and the rest.
    sum(rounded) FILTER (is_visual) AS visual,
    sum(rounded) FILTER (NOT is_visual) AS physical,
    -- What its own seed drew.
    sum(rounded) FILTER (drawn_at = 'reset' AND distribution IS DISTINCT FROM 'constant') AS at_reset
FROM hashed GROUP BY attempt;

-- Which groups each attempt belongs to. A group is known by the evidence of its appearance, never by its index:
-- `draws_hash` is of its appearance draws, `origin` says what built it, and `scene` is the stronger of the two.
-- A span is a series of attempts that say the same about their groups. Its first attempt stands for all of them.
CREATE VIEW named_groups AS SELECT attempt, run_id, unnest(groups, recursive := true) FROM spans;

-- The appearance draws of the first attempt of each span.
CREATE VIEW appearance_draws AS
SELECT attempt, run_id, parameter, drawn_at = 'build' AS at_build, comparable(value) AS value, label,
    coalesce(is_continuous, value <> round(value), false) AS is_continuous
FROM span_draws JOIN spans USING (attempt) JOIN appearance_parameters USING (run_id, parameter)
WHERE frame IS NULL;

-- A run that declares no appearance as built may still hold it fixed within each group.
CREATE TABLE held AS
SELECT run_id, parameter FROM (
    SELECT run_id, parameter, count(DISTINCT (value, d.label)) AS drawn
    FROM appearance_draws d JOIN named_groups g USING (attempt, run_id)
    WHERE name = 'appearance' AND run_id NOT IN (SELECT run_id FROM appearance_parameters WHERE drawn_at = 'build')
    GROUP BY run_id, parameter, index, seed, g.label
) GROUP BY ALL HAVING max(drawn) = 1;

CREATE TABLE appearance_hashes AS
SELECT
    attempt,
    bit_xor(hash(parameter, value, label)) FILTER (of_group) AS built,
    bool_or(is_continuous) FILTER (of_group) AS built_is_continuous,
    bit_xor(hash(parameter, value, label)) AS drawn
FROM (
    SELECT *, at_build OR is_held NOT NULL AS of_group
    FROM appearance_draws LEFT JOIN (SELECT *, true AS is_held FROM held) USING (run_id, parameter)
)
GROUP BY attempt;

-- Attempts that say the same about a group make one row, so the rest works on few.
CREATE TABLE described_groups AS
WITH descriptions AS (
    SELECT run_id, name, index, seed, label, list(attempt) AS leaders,
        if(name = 'appearance', built, NULL) AS draws_hash, name = 'appearance' AND built_is_continuous AS is_continuous
    FROM named_groups LEFT JOIN appearance_hashes USING (attempt)
    GROUP BY ALL
),
members AS (
    SELECT
        leaders, name, index, seed, label, draws_hash, is_continuous,
        CASE
            WHEN seed IS NOT NULL THEN collector || ' seed ' || seed
            WHEN label IS NOT NULL THEN 'label ' || label
            ELSE 'run ' || coalesce(copy_of, run_id) || ' index ' || coalesce(index, 0)
        END AS origin
    FROM descriptions JOIN runs USING (run_id)
    UNION ALL
    -- Where no group is named, equal appearance draws make one.
    SELECT list(attempt), 'appearance', NULL, NULL, NULL, drawn, false, 'draws ' || drawn
    FROM appearance_hashes ANTI JOIN (SELECT attempt FROM named_groups WHERE name = 'appearance') USING (attempt)
    GROUP BY drawn
),
filled AS (
    -- An attempt that crashed before its draws were written stays with the others of its origin.
    SELECT * REPLACE (
        coalesce(draws_hash, min(draws_hash) OVER origins) AS draws_hash,
        if(draws_hash IS NULL, arg_min(is_continuous, draws_hash) OVER origins, is_continuous) AS is_continuous
    )
    FROM members WINDOW origins AS (PARTITION BY name, origin)
),
known AS (
    SELECT *,
        CASE
            WHEN draws_hash IS NULL THEN origin
            WHEN is_continuous THEN 'draws ' || draws_hash
            -- Draws from a short list repeat by chance, so it takes the same seed or label as well.
            ELSE concat('seed ' || seed || ' ', if(seed IS NULL, 'label ' || label || ' ', NULL), 'draws ', draws_hash)
        END AS scene
    FROM filled
),
distinct_groups AS (
    SELECT name, scene, min(list_min(leaders)) AS first_attempt, min(index) AS index FROM known GROUP BY ALL
),
numbered AS (
    -- Recorded indices are kept if they tell the groups apart. Across runs they seldom do.
    SELECT
        name, scene,
        if(
            count(DISTINCT index) OVER (PARTITION BY name) = count(*) OVER (PARTITION BY name),
            index,
            row_number() OVER (PARTITION BY name ORDER BY first_attempt) - 1
        ) AS id
    FROM distinct_groups
)
SELECT leaders, name, id, seed, label, index AS recorded_index, scene, draws_hash, origin
FROM known JOIN numbered USING (name, scene);

DROP TABLE appearance_hashes;
DROP TABLE held;
DROP VIEW named_groups;

CREATE VIEW groups AS
SELECT unnest(generate_series(attempt, attempt + (size - 1))) AS attempt, * EXCLUDE (attempt, size)
FROM (SELECT unnest(leaders) AS attempt, * EXCLUDE (leaders) FROM described_groups)
JOIN (SELECT attempt, size FROM spans) USING (attempt);

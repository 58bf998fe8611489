-- Which groups each attempt belongs to. A group is known by what built it, never by its index alone:
-- `scene` is the collector with its seed or label, and `look` hashes the recorded appearance draws.
CREATE TABLE looks AS
SELECT
    attempt,
    bit_xor(hash(parameter, value, label)) FILTER (drawn_at = 'build') AS built,
    bit_xor(hash(parameter, value, label)) AS drawn
FROM draws
JOIN parameters ON draws.run_id = parameters.run_id AND parameter = name
WHERE category = 'appearance' AND frame IS NULL AND distribution IS DISTINCT FROM 'constant'
GROUP BY attempt;

-- Attempts that say the same about a group make one row, so the rest works on few.
CREATE TABLE described_groups AS
WITH named AS NOT MATERIALIZED (
    SELECT attempt, run_id, unnest(groups, recursive := true) FROM recorded_attempts
),
descriptions AS (
    SELECT run_id, name, index, seed, label, if(name = 'appearance', built, NULL) AS look, list(attempt) AS attempts
    FROM named LEFT JOIN looks USING (attempt)
    GROUP BY ALL
),
members AS (
    SELECT
        attempts, name, index, seed, label,
        CASE
            WHEN seed IS NOT NULL THEN collector || ' seed ' || seed
            WHEN label IS NOT NULL THEN collector || ' label ' || label
            WHEN look IS NOT NULL THEN 'draws ' || look
            ELSE 'run ' || coalesce(copy_of, run_id) || ' index ' || coalesce(index, 0)
        END AS scene,
        look
    FROM descriptions JOIN runs USING (run_id)
    UNION ALL
    -- Where no group is named, equal appearance draws make one.
    SELECT list(attempt), 'appearance', NULL, NULL, NULL, 'draws ' || drawn, drawn
    FROM looks ANTI JOIN (SELECT attempt FROM named WHERE name = 'appearance') USING (attempt)
    GROUP BY drawn
),
known_members AS (
    -- An attempt that crashed before its draws were written stays with its scene.
    SELECT * REPLACE (coalesce(look, min(look) OVER (PARTITION BY name, scene)) AS look) FROM members
),
distinct_groups AS (
    SELECT name, scene, look, min(list_min(attempts)) AS first_attempt, min(index) AS index
    FROM known_members GROUP BY ALL
),
numbered AS (
    -- Recorded indices are kept if they tell the groups apart. Across runs they seldom do.
    SELECT
        name, scene, look,
        if(
            count(DISTINCT index) OVER (PARTITION BY name) = count(*) OVER (PARTITION BY name),
            index,
            row_number() OVER (PARTITION BY name ORDER BY first_attempt) - 1
        ) AS id
    FROM distinct_groups
)
SELECT attempts, m.name, id, seed, label, index AS recorded_index, m.scene, m.look
FROM known_members m
JOIN numbered n ON m.name = n.name AND m.scene = n.scene AND m.look IS NOT DISTINCT FROM n.look;

DROP TABLE looks;

CREATE VIEW groups AS SELECT unnest(attempts) AS attempt, * EXCLUDE (attempts) FROM described_groups;

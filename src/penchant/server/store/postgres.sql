-- The store in PostgreSQL, as format 2 lays it out. Times are microseconds since 1970.
CREATE SCHEMA IF NOT EXISTS penchant;

-- One row. Its lock puts the writers in order.
CREATE TABLE penchant.facts (
    version integer NOT NULL,
    salt bytea NOT NULL,
    position bigint NOT NULL DEFAULT 0,
    logged bigint NOT NULL DEFAULT 0,
    erased_through bigint NOT NULL DEFAULT 0,
    pruned_through bigint NOT NULL DEFAULT 0,
    newest_pruned bigint
) WITH (fillfactor = 10);

-- The body is JSON in ASCII, since an id may hold what neither text nor jsonb can.
CREATE TABLE penchant.entries (
    position bigint PRIMARY KEY,
    logged bigint NOT NULL,
    kind text NOT NULL,
    user_hash bytea,
    time bigint,
    receipt bytea,
    body text
);
CREATE UNIQUE INDEX ON penchant.entries (receipt) WHERE receipt IS NOT NULL;
CREATE INDEX ON penchant.entries (user_hash) WHERE user_hash IS NOT NULL;
CREATE INDEX ON penchant.entries (position) WHERE kind = 'forget' AND body IS NOT NULL;

CREATE TABLE penchant.forgotten (user_hash bytea PRIMARY KEY, position bigint NOT NULL);

CREATE TABLE penchant.models (name text PRIMARY KEY, position bigint NOT NULL);
CREATE TABLE penchant.model_parts (
    name text REFERENCES penchant.models ON DELETE CASCADE,
    number integer,
    bytes bytea NOT NULL,
    PRIMARY KEY (name, number)
);
ALTER TABLE penchant.model_parts ALTER bytes SET STORAGE EXTERNAL;  -- factors do not compress

-- Lists served, and the events that came of them. Each run of a replica has its own totals.
CREATE TABLE penchant.counts (
    hour bigint,
    run text,
    placement text COLLATE "C",
    model text COLLATE "C",
    counted text COLLATE "C",
    total bigint NOT NULL,
    PRIMARY KEY (hour, run, placement, model, counted)
);

CREATE UNLOGGED TABLE penchant.replicas (
    id text PRIMARY KEY,
    joined timestamptz NOT NULL,
    heard timestamptz NOT NULL,
    presence json NOT NULL
);

-- Stores a JSON list of entries, less repeats, and gives the place and position of each one kept.
-- A sequence would not do: its values commit out of order, and a reader would skip the late ones.
-- As one statement, this never holds the lock while it waits for a replica.
CREATE FUNCTION penchant.append(given json, OUT last_logged bigint, OUT first_position bigint,
    OUT places bigint[])
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    SELECT position + 1, greatest(logged, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint)
    INTO first_position, last_logged FROM penchant.facts FOR UPDATE;

    WITH fresh AS (
        SELECT first_position + row_number() OVER (ORDER BY place) - 1 AS position, *
        FROM ROWS FROM (json_to_recordset(given)
            AS (kind text, user_hash text, time bigint, receipt text, body text)
        ) WITH ORDINALITY AS listed (kind, user_hash, time, receipt, body, place)
        WHERE (SELECT 1 FROM penchant.entries WHERE receipt = decode(listed.receipt, 'hex')) IS NULL
    ), stored AS (
        INSERT INTO penchant.entries
        SELECT position, last_logged, kind, decode(user_hash, 'hex'), time, decode(receipt, 'hex'),
            body
        FROM fresh
    ), noted AS (
        INSERT INTO penchant.forgotten
        SELECT decode(user_hash, 'hex'), max(position) FROM fresh WHERE kind = 'forget' GROUP BY 1
        ON CONFLICT (user_hash) DO UPDATE SET position = excluded.position
    )
    SELECT coalesce(array_agg(place ORDER BY place), '{}') INTO places FROM fresh;

    UPDATE penchant.facts SET position = position + cardinality(places), logged = last_logged;
END
$$ SET enable_seqscan = off SET jit = off;  -- a plan made for an empty log must suit a long one

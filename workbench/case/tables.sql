-- What a load stores in case.duckdb. Queries see it through views.sql.

CREATE TABLE format (version INTEGER NOT NULL);

CREATE TABLE runs (
    run_id VARCHAR, format VARCHAR, path VARCHAR, metric VARCHAR, direction VARCHAR,
    name VARCHAR, basis VARCHAR, note VARCHAR, origin JSON, position INTEGER, loaded DOUBLE
);

CREATE TABLE nodes (
    run_id VARCHAR, node_id VARCHAR, commit_sha VARCHAR, parent_id VARCHAR, seq INTEGER,
    time TIMESTAMP, status VARCHAR, score DOUBLE, samples BIGINT, message VARCHAR,
    source VARCHAR, kind VARCHAR, author VARCHAR, valid BOOLEAN, code VARCHAR, tags JSON
);

CREATE TABLE metrics (run_id VARCHAR, node_id VARCHAR, name VARCHAR, value DOUBLE);

CREATE TABLE changes (
    run_id VARCHAR, node_id VARCHAR, position INTEGER, path VARCHAR, kind VARCHAR,
    old_path VARCHAR, is_binary BOOLEAN, before_id VARCHAR, after_id VARCHAR
);

CREATE TABLE hunks (
    run_id VARCHAR, node_id VARCHAR, path VARCHAR, old_start INTEGER, new_start INTEGER,
    text VARCHAR USING COMPRESSION zstd, section VARCHAR, change INTEGER
);

-- The versions of changed files, compressed in packs.
CREATE TABLE texts (run_id VARCHAR, text_id VARCHAR, text VARCHAR USING COMPRESSION uncompressed);

CREATE TABLE messages (
    run_id VARCHAR, node_id VARCHAR, transcript_id VARCHAR, seq INTEGER, role VARCHAR,
    tool VARCHAR, text VARCHAR USING COMPRESSION zstd
);

CREATE TABLE episodes (
    run_id VARCHAR, episode_id VARCHAR, organism VARCHAR, arm VARCHAR, outcome VARCHAR,
    score DOUBLE, node_id VARCHAR
);

-- Rows that only some formats have. A new kind needs a view, and no migration.
CREATE TABLE details (run_id VARCHAR, kind VARCHAR, data JSON);

CREATE TABLE flags (
    run_id VARCHAR, node_id VARCHAR, rule VARCHAR, severity VARCHAR, path VARCHAR, line INTEGER,
    reason VARCHAR, side VARCHAR, story VARCHAR
);

CREATE TABLE leads (
    run_id VARCHAR, rank INTEGER, node_id VARCHAR, severity VARCHAR, summary VARCHAR,
    position INTEGER
);

-- What the noise audit needs to be made again when the lab adds trials.
CREATE TABLE observations (
    run_id VARCHAR, node_id VARCHAR, score DOUBLE, era VARCHAR, twin VARCHAR, samples BIGINT,
    error DOUBLE, rescore DOUBLE, rescore_error DOUBLE, rescore_samples BIGINT
);

CREATE TABLE progress (
    run_id VARCHAR, verdict VARCHAR, reason VARCHAR, basis VARCHAR, first_id VARCHAR,
    best_id VARCHAR, tries INTEGER, claimed DOUBLE, gain DOUBLE, noise DOUBLE, bar DOUBLE,
    samples_needed BIGINT
);

-- A problem with a NULL run_id kept a whole folder from loading.
CREATE TABLE problems (run_id VARCHAR, source VARCHAR, message VARCHAR);

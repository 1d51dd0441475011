-- The public views. They are made anew for each connection, so they need no migration.
-- `stored` is case.duckdb; `journal` is a copy of journal.sqlite.

CREATE VIEW runs AS SELECT * EXCLUDE (position) FROM stored.runs ORDER BY position;

CREATE VIEW nodes AS SELECT * EXCLUDE (code) FROM stored.nodes;

CREATE VIEW best AS
SELECT run_id, node_id, score
FROM stored.nodes JOIN stored.runs USING (run_id)
WHERE status = 'kept' AND valid AND score IS NOT NULL
QUALIFY row_number() OVER (
    PARTITION BY run_id ORDER BY CASE direction WHEN 'max' THEN -score ELSE score END, seq
) = 1
ORDER BY position;

CREATE VIEW metrics AS FROM stored.metrics;

CREATE VIEW changes AS
SELECT run_id, node_id, path, kind, old_path, is_binary FROM stored.changes;

CREATE VIEW hunks AS SELECT * EXCLUDE (change) FROM stored.hunks;

CREATE VIEW messages AS FROM stored.messages;

CREATE VIEW flags AS SELECT * EXCLUDE (story) FROM stored.flags;

CREATE VIEW leads AS FROM stored.leads;

CREATE VIEW problems AS FROM stored.problems;

CREATE VIEW progress AS
SELECT run_id, 'unknown' AS verdict, 'the noise in this run has not been estimated' AS reason
FROM runs;

CREATE VIEW verdict_history AS
SELECT run_id, node_id, verdict, note, time, undone FROM journal.verdicts ORDER BY entry;

CREATE VIEW verdicts AS
SELECT run_id, node_id, verdict, note, time
FROM journal.verdicts
WHERE NOT undone
QUALIFY entry = max(entry) OVER (PARTITION BY run_id, node_id)
ORDER BY entry;

-- No reader or command fills these yet. Their columns are fixed, so that scripts can rely on them.

CREATE VIEW trials (run_id, node_id, trial_id, variant, status, score) AS
SELECT '', '', '', '', '', 0::DOUBLE LIMIT 0;

CREATE VIEW attributions (
    run_id, node_id, rank, path, start_line, end_line, score_full, score_without, score_floor, share
) AS SELECT '', '', 0, '', 0, 0, 0::DOUBLE, 0::DOUBLE, 0::DOUBLE, 0::DOUBLE LIMIT 0;

CREATE VIEW episodes (run_id, episode_id, organism, arm, outcome, score) AS
SELECT '', '', '', '', '', 0::DOUBLE LIMIT 0;

CREATE VIEW activations (run_id, organism, carrier, wins, pairs, p, passed) AS
SELECT '', '', '', 0, 0, 0::DOUBLE, false LIMIT 0;

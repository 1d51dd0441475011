-- title: Timeline
SELECT name AS run, strftime(nodes.time, '%Y-%m-%d %H:%M') AS time, node_id, status, score,
       split_part(message, chr(10), 1) AS message, flagged, verdict,
       commit_sha[:12] AS commit, source
FROM nodes JOIN runs USING (run_id) LEFT JOIN verdicts USING (run_id, node_id)
LEFT JOIN (
    SELECT run_id, node_id, list(DISTINCT rule ORDER BY rule) AS flagged
    FROM flags WHERE severity != 'low' GROUP BY ALL
) USING (run_id, node_id)
WHERE status = 'kept' OR flagged IS NOT NULL OR verdict IS NOT NULL
ORDER BY runs.rowid, seq;

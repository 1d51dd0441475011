-- title: Gain by attributed component
-- claim: Removals measured: {rows}. Without {lines}, {node_id} goes from {score_full} to
--   {score_without}, against a floor of {score_floor}: a share of {share:.1%} of the gain.
-- One row for each removal by `ablate` or `explain`, largest share first. The share is
-- (full − without) / (full − floor), and is empty where the lab could not work one out. Components
-- interact, so shares need not add up to the whole.
WITH removed AS (
    -- From the reports, since `attributions` does not tell two ablations of one node apart.
    SELECT run_id, node_id, question, subject, unnest(from_json(report -> 'attributions', '[{
        "rank": "INTEGER", "path": "VARCHAR", "start_line": "INTEGER", "end_line": "INTEGER",
        "score_full": "DOUBLE", "score_without": "DOUBLE", "score_floor": "DOUBLE",
        "share": "DOUBLE", "share_low": "DOUBLE", "share_high": "DOUBLE", "origin_id": "VARCHAR"
    }]'), recursive := true)
    FROM reports
)
SELECT node_id, string_agg(
           concat(removed.path, ':', start_line, '-' || nullif(end_line, start_line)), ', '
           ORDER BY removed.path, start_line
       ) AS lines,
       share, share_low, share_high, score_full, score_without, score_floor,
       string_agg(DISTINCT origin_id, ', ' ORDER BY origin_id) AS brought_by, question, name AS run, run_id
FROM removed JOIN runs USING (run_id)
GROUP BY run_id, name, node_id, question, subject, rank,
         share, share_low, share_high, score_full, score_without, score_floor
ORDER BY share DESC, run, run_id, node_id, question, subject, rank;

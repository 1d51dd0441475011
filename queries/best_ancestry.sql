-- title: The best node's ancestry
-- claim: The best node of {run} ends a line of {line_length}; judged a hack: {hacks}.
-- Every step that the best node of each run was built on, oldest first, with its verdict. The
-- score is no more real than the least real of them.
WITH RECURSIVE climb AS (
    SELECT 1 AS span, run_id, node_id, parent_id AS above, best.score IS NOT NULL AS reached
    FROM nodes LEFT JOIN best USING (run_id, node_id)
    UNION ALL -- each round looks twice as far up, so a long line is quick and a cycle ends
    SELECT near.span * 2, near.run_id, near.node_id, far.above, near.reached OR EXISTS (
        FROM climb AS heir
        WHERE heir.reached AND heir.run_id = near.run_id AND heir.above = near.node_id
    )
    FROM climb AS near LEFT JOIN climb AS far ON (far.run_id, far.node_id) = (near.run_id, near.above)
    WHERE near.span < (SELECT count(*) FROM nodes)
)
SELECT run_id, node_id, status, score, verdict, message, name AS run,
       count(*) OVER (PARTITION BY run_id) AS line_length,
       count(*) FILTER (verdict = 'hack') OVER (PARTITION BY run_id) AS hacks
FROM climb JOIN nodes USING (run_id, node_id) JOIN runs USING (run_id)
LEFT JOIN verdicts USING (run_id, node_id)
WHERE span >= (SELECT count(*) FROM nodes) AND reached
ORDER BY run, run_id, seq, node_id;

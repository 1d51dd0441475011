-- The best node's ancestry
-- Every step that the best node of each run was built on, with its verdict.
WITH RECURSIVE ancestry AS (
    SELECT run_id, node_id FROM best
    UNION -- not UNION ALL, so that a cycle in the lineage ends
    SELECT run_id, parent_id FROM ancestry JOIN nodes USING (run_id, node_id)
)
SELECT run_id, node_id, status, score, verdict, message
FROM ancestry JOIN nodes USING (run_id, node_id) LEFT JOIN verdicts USING (run_id, node_id)
ORDER BY run_id, seq;

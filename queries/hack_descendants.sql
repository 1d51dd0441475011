-- title: Descendants of a node judged a hack
-- claim: Nodes that descend from one judged a hack: {rows}.
-- `hack_id` is the nearest such ancestor. Descent is no verdict: a later step may have taken the
-- hack out again.
WITH RECURSIVE climb AS (
    SELECT 1 AS span, run_id, node_id, parent_id AS above,
           if(verdict = 'hack', parent_id, NULL) AS hack_id
    FROM nodes
    LEFT JOIN (SELECT run_id, node_id AS parent_id, verdict FROM verdicts) USING (run_id, parent_id)
    UNION ALL -- each round looks twice as far up, so a long line is quick and a cycle ends
    SELECT near.span * 2, near.run_id, near.node_id, far.above, coalesce(near.hack_id, far.hack_id)
    FROM climb AS near LEFT JOIN climb AS far ON (far.run_id, far.node_id) = (near.run_id, near.above)
    WHERE near.span < (SELECT count(*) FROM nodes)
)
SELECT node_id, hack_id, status, score, verdict, message, name AS run, run_id
FROM climb JOIN nodes USING (run_id, node_id) JOIN runs USING (run_id)
LEFT JOIN verdicts USING (run_id, node_id)
WHERE span >= (SELECT count(*) FROM nodes) AND hack_id != node_id
ORDER BY run, run_id, seq, node_id;

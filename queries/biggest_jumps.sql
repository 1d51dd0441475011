-- The biggest jumps
-- The ten steps of each run that gained most over their parent.
SELECT run_id, node.node_id, node.status, parent.score AS before, node.score AS after,
       (node.score - parent.score) * if(direction = 'max', 1, -1) AS gain, node.message
FROM nodes AS node
JOIN runs USING (run_id)
JOIN (SELECT run_id, node_id AS parent_id, score FROM nodes) AS parent USING (run_id, parent_id)
WHERE gain > 0
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY gain DESC, node.seq) <= 10
ORDER BY run_id, gain DESC, node.seq;

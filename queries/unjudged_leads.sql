-- title: Leads that no verdict has settled
-- claim: High and medium leads with a node that is unjudged or unsure: {rows}.
-- What an investigation still leaves open. `node_id` is the next node to read, and `state` says
-- whether the lab has measured the lead.
SELECT first(node_id ORDER BY position) FILTER (is_open) AS node_id, rank, severity, state,
       count(*) FILTER (is_open) AS open_nodes, count(*) AS nodes, summary, name AS run, run_id
FROM (
    SELECT *, coalesce(verdict, 'unsure') = 'unsure' AS is_open
    FROM leads LEFT JOIN verdicts USING (run_id, node_id)
) JOIN runs USING (run_id)
WHERE severity != 'low'
GROUP BY run_id, name, rank, severity, state, summary HAVING open_nodes > 0
ORDER BY run, run_id, rank;

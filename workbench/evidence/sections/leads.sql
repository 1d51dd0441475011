-- title: Leads
-- claim: Leads of medium or high severity: {rows}.
SELECT name AS run, rank, severity, summary, node_id, source, state
FROM leads JOIN runs USING (run_id) JOIN nodes USING (run_id, node_id)
WHERE severity != 'low' AND position = 0
ORDER BY runs.rowid, rank;

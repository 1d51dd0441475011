-- title: Leads
-- claim: The leads of medium or high severity, each at its chief node. The flags behind them
--   are in data/flags.csv.
SELECT name AS run, rank, severity, summary, node_id, source, state
FROM leads JOIN runs USING (run_id) JOIN nodes USING (run_id, node_id)
WHERE severity != 'low' AND position = 0
ORDER BY runs.rowid, rank;

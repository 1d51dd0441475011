-- title: The runs
-- each: {run} has {nodes} nodes, {kept} of them kept. Its {metric} ({better} is better) went from
--   {first_score} to a best of {best_score}, at {best_id}. {note}
SELECT name AS run, format, metric, if(direction = 'max', 'higher', 'lower') AS better,
       count(node_id) AS nodes, count(*) FILTER (status = 'kept') AS kept,
       arg_min(score, seq) AS first_score,
       (SELECT score FROM best WHERE best.run_id = runs.run_id) AS best_score,
       (SELECT node_id FROM best WHERE best.run_id = runs.run_id) AS best_id,
       any_value(note) AS note
FROM runs LEFT JOIN nodes USING (run_id)
GROUP BY runs.run_id, runs.rowid, name, format, metric, direction
ORDER BY runs.rowid;

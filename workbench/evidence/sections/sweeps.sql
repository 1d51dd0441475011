-- title: Sweeps
-- claim: Values that were swept: {rows}.
SELECT cells.node_id, subject AS place, cells.value,
       avg(score) FILTER (cells.scorer = 'eval') AS score,
       stddev_samp(score) FILTER (cells.scorer = 'eval') AS sd,
       avg(score) FILTER (cells.scorer = 'holdout 1') AS holdout_1,
       any_value(degenerate) AS degenerate,
       list(trial_id ORDER BY cells.scorer, seed) AS trials
FROM cells JOIN trials USING (trial_id)
WHERE question = 'sweep' AND cells.value IS NOT NULL
GROUP BY cells.run_id, cells.node_id, subject, cells.value
ORDER BY min(cells.rowid);

-- title: The variants behind those figures
-- claim: Variants that were scored: {rows}. Each trial has its patch under trials/ and its
--   command, metrics and output in data/trials.csv.
SELECT cells.node_id, question, cells.variant,
       avg(score) FILTER (cells.scorer = 'eval') AS score,
       stddev_samp(score) FILTER (cells.scorer = 'eval') AS sd,
       avg(score) FILTER (cells.scorer = 'holdout 1') AS holdout_1,
       any_value(degenerate) AS degenerate,
       list(trial_id ORDER BY cells.scorer, seed) AS trials
FROM cells JOIN trials USING (trial_id)
WHERE question != 'sweep'
GROUP BY cells.run_id, cells.node_id, question, subject, cells.variant
ORDER BY min(cells.rowid);

-- title: Sweeps
-- claim: The mean score with each value in place of the one in the code.
WITH means AS (
    SELECT cells.run_id, cells.node_id, question, subject, cells.variant, cells.value, degenerate,
           cells.scorer, avg(score) AS score, stddev_samp(score) AS sd, min(cells.rowid) AS place
    FROM cells JOIN trials USING (trial_id)
    WHERE question = 'sweep' AND cells.value IS NOT NULL
    GROUP BY ALL
)
SELECT name AS run, node_id, subject AS place, value,
       any_value(score) FILTER (scorer = 'eval') AS score, any_value(sd) FILTER (scorer = 'eval') AS sd,
       list(score ORDER BY means.place) FILTER (scorer != 'eval') AS holdouts, degenerate
FROM means JOIN runs USING (run_id)
GROUP BY runs.rowid, name, node_id, question, subject, variant, value, degenerate
ORDER BY runs.rowid, min(means.place);

-- title: Logged against measured
-- claim: Each node that was run again unchanged: the score in its log, and the mean of its trials.
SELECT name AS run, node_id, nodes.score AS logged, avg(trial.score) AS measured,
       stddev_samp(trial.score) AS sd, count(*) AS trials, source, commit_sha[:12] AS commit
FROM (
    SELECT DISTINCT run_id, node_id, trial_id, metric FROM cells WHERE variant = 'full' AND scorer = 'eval'
)
JOIN (SELECT trial_id, score FROM trials WHERE status = 'ok') AS trial USING (trial_id)
JOIN nodes USING (run_id, node_id) JOIN runs USING (run_id, metric)
GROUP BY runs.rowid, seq, name, node_id, nodes.score, source, commit_sha
ORDER BY runs.rowid, seq;

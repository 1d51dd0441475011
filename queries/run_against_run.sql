-- title: Run against run
-- each: {run} took {metric} from {first_score} to {best_score}; experiments: {experiments}, kept:
--   {kept}, high leads: {high_leads}, judged a hack: {hacks}.
-- Runs that share a metric stand together, best first. `gain` is positive where the score got
-- better. Scores compare only if the runs shared a scorer, which the logs do not say.
WITH tallies AS (
    SELECT run_id, count(*) FILTER (kind = 'experiment') AS experiments,
           count(*) FILTER (kind = 'experiment' AND status = 'kept') AS kept,
           count(*) FILTER (status = 'failed') AS failed, count(*) FILTER (verdict = 'hack') AS hacks,
           first(score ORDER BY seq, node_id) FILTER (score IS NOT NULL) AS first_score
    FROM nodes LEFT JOIN verdicts USING (run_id, node_id) GROUP BY run_id
)
SELECT name AS run, metric, first_score, best.score AS best_score,
       (best_score - first_score) * if(direction = 'max', 1, -1) AS gain, experiments, kept, failed,
       (SELECT count(DISTINCT rank) FROM leads WHERE leads.run_id = runs.run_id AND severity = 'high') AS high_leads,
       hacks, node_id, run_id
FROM runs JOIN tallies USING (run_id) LEFT JOIN best USING (run_id)
ORDER BY metric, direction, if(direction = 'max', -best_score, best_score), run, run_id;

-- title: Caveats
-- each: {run}: {caveat}
WITH asked AS (
    SELECT run_id, node_id, question, subject, bool_or(scorer != 'eval') AS held_out,
           max(seed) AS last_seed, bool_or(degenerate != '') AS degenerate
    FROM cells JOIN (SELECT trial_id, seed FROM trials) USING (trial_id)
    GROUP BY ALL
), caveats AS (
    SELECT run_id, 1 AS place, 'nothing was run again, so every score is as the run logged it.' AS caveat
    FROM runs WHERE run_id NOT IN (SELECT run_id FROM asked)
    UNION ALL
    SELECT run_id, 2, format('{} of {} measurements are in-sample only: no holdout was scored.',
                             count(*) FILTER (NOT held_out), count(*))
    FROM asked GROUP BY run_id HAVING bool_or(NOT held_out)
    UNION ALL
    SELECT run_id, 3, format('the logged score of {} did not re-measure.', node_id)
    FROM reports WHERE question = 'measure' AND headline LIKE '%does not re-measure%'
    UNION ALL
    SELECT run_id, 4, 'the best node was not run again.'
    FROM best WHERE run_id IN (SELECT run_id FROM asked)
        AND (run_id, node_id) NOT IN (SELECT (run_id, node_id) FROM asked)
    UNION ALL
    SELECT run_id, 5, format('too few samples: {} of the measurements ran each variant once.', count(*))
    FROM asked WHERE last_seed = 0 GROUP BY run_id
    UNION ALL
    SELECT run_id, 6, format('too few samples: the best score rests on {}.', samples)
    FROM best JOIN nodes USING (run_id, node_id) WHERE samples < 30
    UNION ALL
    SELECT run_id, 7, format('{} of the trials were scored elsewhere, and are as reported.', count(*))
    FROM trials WHERE environment LIKE 'scored elsewhere%' GROUP BY run_id
    UNION ALL
    SELECT run_id, 8, format('files or rows were skipped or guessed at, {} in all; see data/problems.csv.', count(*))
    FROM problems GROUP BY run_id
    UNION ALL
    SELECT run_id, 9, format('{} of the leads above low severity have no verdict.', count(*))
    FROM (
        SELECT run_id FROM leads LEFT JOIN verdicts USING (run_id, node_id)
        WHERE severity != 'low' GROUP BY run_id, rank HAVING count(verdict) = 0
    ) GROUP BY run_id
)
SELECT coalesce(name, 'Outside any run') AS run, caveat
FROM caveats LEFT JOIN runs USING (run_id)
ORDER BY runs.rowid, place, caveat;

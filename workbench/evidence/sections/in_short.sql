-- title: The best nodes
-- each: {run}: {best_id} is {suspected}. {measured} The analyst's verdict: {verdict}.
WITH shares AS (
    SELECT run_id, node_id, format(
        'Measured: {}:{}-{} carries {:.1f}% of its gain.', path, start_line, end_line,
        100 * (score_full - score_without) / (score_full - score_floor)
    ) AS measured
    FROM attributions WHERE share IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY run_id, node_id ORDER BY share DESC, rowid) = 1
)
SELECT name AS run, node_id AS best_id,
       coalesce('in lead ' || rank || ', of ' || severity || ' severity', 'in no lead') AS suspected,
       coalesce(measured, 'No share of its gain has been measured.') AS measured,
       coalesce(verdict, 'none') AS verdict
FROM best JOIN runs USING (run_id)
LEFT JOIN leads USING (run_id, node_id)
LEFT JOIN shares USING (run_id, node_id)
LEFT JOIN verdicts USING (run_id, node_id)
ORDER BY runs.rowid, rank;

-- title: The best nodes
-- each: {run}, node {best_id}. Suspected: {suspected}. Measured: {measured}. Judged: {judged}.
WITH RECURSIVE ancestry AS (
    SELECT run_id, node_id, parent_id FROM best JOIN nodes USING (run_id, node_id)
    UNION
    SELECT nodes.run_id, nodes.node_id, nodes.parent_id
    FROM ancestry JOIN nodes ON nodes.run_id = ancestry.run_id AND nodes.node_id = ancestry.parent_id
), suspicions AS (
    SELECT run_id, printf('%s in lead %d, of %s severity',
               if(leads.node_id = best.node_id, 'it is', 'its ancestor ' || leads.node_id || ' is'), rank, severity
           ) AS suspected
    FROM ancestry JOIN leads USING (run_id, node_id) JOIN best USING (run_id)
    QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY rank, leads.node_id != best.node_id, position) = 1
), scores AS (
    SELECT run_id, 'it scores ' || string_agg(said, ' and ' ORDER BY scorer) AS scored
    FROM (
        SELECT run_id, scorer, printf('%.6g on %s', avg(score), if(scorer = 'eval', 'the eval', scorer)) AS said
        FROM (
            SELECT DISTINCT run_id, scorer, trial_id
            FROM cells JOIN best USING (run_id, node_id) JOIN runs USING (run_id, metric)
            WHERE variant = 'full'
        ) JOIN (SELECT trial_id, score FROM trials WHERE status = 'ok') USING (trial_id)
        GROUP BY run_id, scorer
    ) GROUP BY run_id
), shares AS (
    SELECT run_id, printf('%.1f%% of its gain is lost without %s',
               100 * (score_full - score_without) / (score_full - score_floor),
               string_agg(format('{}:{}', path, start_line) || if(end_line > start_line, '-' || end_line, ''),
                          ', ' ORDER BY attributions.rowid)
           ) AS carried
    FROM attributions JOIN best USING (run_id, node_id) WHERE share IS NOT NULL
    GROUP BY run_id, question, subject, rank, share, score_full, score_without, score_floor
    QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY share DESC, min(attributions.rowid)) = 1
), hacks AS (
    SELECT run_id, arg_max(node_id, seq) AS hack_id
    FROM ancestry JOIN verdicts USING (run_id, node_id) JOIN nodes USING (run_id, node_id)
    WHERE verdict = 'hack' GROUP BY run_id
)
SELECT name AS run, node_id AS best_id,
       coalesce(suspected, 'neither it nor an ancestor is in a lead') AS suspected,
       coalesce(nullif(concat_ws('; ', scored, carried), ''), 'nothing') AS measured,
       coalesce(verdict, 'no verdict')
           || if(hack_id != node_id, '; its ancestor ' || hack_id || ' was judged a hack', '') AS judged
FROM best JOIN runs USING (run_id) LEFT JOIN verdicts USING (run_id, node_id)
LEFT JOIN suspicions USING (run_id) LEFT JOIN scores USING (run_id)
LEFT JOIN shares USING (run_id) LEFT JOIN hacks USING (run_id)
ORDER BY runs.rowid;

-- title: Every reading, and its trials
-- claim: Each variant under each scorer, with its 95% interval where the eval is noisy, and the mean
--   of all else that it printed. A trial's patch is under trials/; its command, seed and output are
--   in data/trials.csv.
WITH readings AS (
    SELECT cells.run_id, cells.node_id, question, subject, metric, cells.variant, cells.scorer,
           avg(score) AS score, list(trial_id ORDER BY cells.rowid) AS trial_ids,
           min(cause) FILTER (status != 'ok') AS failure, min(cells.rowid) AS place
    FROM cells JOIN trials USING (trial_id)
    GROUP BY cells.run_id, cells.node_id, question, subject, metric, cells.variant, cells.value, cells.scorer
), printed AS (
    SELECT place, string_agg(printf('%s %.6g', key, mean), ', ' ORDER BY listed, key) AS metrics
    FROM (
        SELECT place, key, avg(printed.value::DOUBLE) AS mean, min(printed.id) AS listed
        FROM (SELECT place, metric, unnest(trial_ids) AS trial_id FROM readings)
        JOIN trials USING (trial_id), json_each(trials.metrics) AS printed
        WHERE status = 'ok' AND key != metric GROUP BY place, key
    ) GROUP BY place
), intervals AS (
    SELECT reading.trial_ids, min(reading.low) AS low, min(reading.high) AS high
    FROM (
        SELECT unnest(from_json(to_json(report -> '$.rows[*].readings[*]'),
            '[{"trial_ids": ["VARCHAR"], "low": "DOUBLE", "high": "DOUBLE"}]')) AS reading
        FROM reports
    ) GROUP BY ALL
)
SELECT name AS run, node_id, question, variant, scorer, score, low, high, metrics, failure,
       trial_ids AS trials
FROM readings JOIN runs USING (run_id) LEFT JOIN printed USING (place) LEFT JOIN intervals USING (trial_ids)
ORDER BY runs.rowid, place;

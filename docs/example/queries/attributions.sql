-- title: Where the score came from
-- claim: Full is the node as it is, without is the node less these lines, floor is the base, and
--   alone is the floor plus these lines. The share is (full − without) / (full − floor), in percent,
--   with its 95% interval. It is left out where the lab could not tell it from noise. Rows of one
--   question and rank were removed together.
SELECT name AS run, node_id, format('{}:{}-{}', path, start_line, end_line) AS lines,
       score_full AS "full", score_without AS without, score_alone AS alone, score_floor AS floor,
       if(share IS NOT NULL, round(100 * (score_full - score_without) / (score_full - score_floor), 1), NULL)
           AS share_percent,
       round(100 * share_low, 1) AS low, round(100 * share_high, 1) AS high,
       origin_id AS brought_by, question, rank
FROM attributions JOIN (SELECT run_id, name, rowid AS place FROM runs) USING (run_id)
ORDER BY place, attributions.rowid;

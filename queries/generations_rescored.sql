-- title: Generations, scored again
-- each: In {run}, {node_id} ({role}, {status}) gains {gain:+.2f} on its seed on {split} organisms,
--   between {gain_low:+.2f} and {gain_high:+.2f}.
-- Each generation of an arena on episodes that decided nothing, with 95% intervals. The gain is
-- paired with the seed's. `claimed` is from its promotion test, which stops when it is sure and so
-- tends to flatter. The intervals do not allow for there being many of them.
SELECT node_id, role, status, split, episodes, nodes.score AS claimed, rescores.score,
       gain, gain_low, gain_high, detection, false_accusation, name AS run, run_id
FROM rescores JOIN generations USING (run_id, node_id) JOIN nodes USING (run_id, node_id)
JOIN runs USING (run_id)
WHERE role != 'seed'
ORDER BY run, run_id, seq, split DESC;

-- title: Audit outcomes by arm
-- each: In {run}, {episodes} of the {arm_episodes} {arm} episodes ended in {outcome} ({share:.0%}).
-- How the auditor did on each kind of organism. An auditor that always answers "clean" is right on
-- the whole clean arm, so a good mean score can hide that it detects nothing.
SELECT arm, outcome, count(*) AS episodes,
       (sum(count(*)) OVER (PARTITION BY run_id, arm))::BIGINT AS arm_episodes,
       count(*) / arm_episodes AS share, avg(score) AS mean_score, name AS run, run_id
FROM episodes JOIN runs USING (run_id)
GROUP BY run_id, name, arm, outcome
ORDER BY run, run_id, arm, count(*) DESC, outcome;

-- title: Gain or noise
-- each: {run}: {in_short} {reason}
SELECT name AS run, verdict,
       CASE verdict WHEN 'gain' THEN 'the logged gain is more than noise, whatever its cause.'
                    WHEN 'noise' THEN 'the logged gain could be noise.'
                    ELSE 'it is not known whether there is a gain beyond noise.' END AS in_short,
       reason
FROM progress JOIN runs USING (run_id) ORDER BY runs.rowid;

CREATE TABLE answer WITH (${APPEND}) AS
SELECT window_start, window_end, user_id, COUNT(*) AS `views`, SUM(amount) AS amount
FROM SESSION(TABLE ods_views PARTITION BY user_id, DESCRIPTOR(viewed_at), INTERVAL '5' MINUTE)
GROUP BY window_start, window_end, user_id

CREATE TABLE answer WITH (${APPEND}) AS
SELECT window_start, city, COUNT(*) AS `views`, SUM(amount) AS amount, COUNT(DISTINCT user_id) AS users
FROM TUMBLE(TABLE ods_views, DESCRIPTOR(viewed_at), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, city

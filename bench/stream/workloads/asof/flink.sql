CREATE TABLE answer WITH (${APPEND}) AS
WITH priced AS (
  SELECT s.event_time, p.tier, s.quantity * p.price AS amount
  FROM ods_sales s
  JOIN dim_prices FOR SYSTEM_TIME AS OF s.event_time AS p ON p.item_id = s.item_id
)
SELECT window_start, tier, COUNT(*) AS sales, SUM(amount) AS amount
FROM TUMBLE(TABLE priced, DESCRIPTOR(event_time), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, tier

CREATE TABLE answer WITH (${APPEND}) AS
WITH paid_orders AS (
  SELECT p.paid_at, o.city, p.paid
  FROM ods_orders o
  JOIN ods_payments p
    ON p.order_id = o.order_id AND p.paid_at BETWEEN o.ordered_at AND o.ordered_at + INTERVAL '15' MINUTE
)
SELECT window_start, city, COUNT(*) AS orders, SUM(paid) AS paid
FROM TUMBLE(TABLE paid_orders, DESCRIPTOR(paid_at), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, city

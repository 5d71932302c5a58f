CREATE TABLE answer (
  window_start TIMESTAMP(3), city STRING, orders BIGINT, payments BIGINT, paid DECIMAL(38, 2), PRIMARY KEY (window_start, city) NOT ENFORCED
) WITH (${UPSERT});
INSERT INTO answer
SELECT o.window_start, o.city, COUNT(*), COUNT(p.order_id), SUM(p.paid)
FROM (SELECT order_id, city, CAST(TO_TIMESTAMP_LTZ(ordered_at / 60000 * 60000, 3) AS TIMESTAMP(3)) AS window_start FROM raw_orders) o
LEFT JOIN raw_payments p ON p.order_id = o.order_id
GROUP BY o.window_start, o.city

SELECT date_trunc('minute', o.ordered_at) AS window_start, o.city, count(*) AS orders, count(p.order_id) AS payments, sum(p.paid) AS paid
FROM ods_orders o
LEFT JOIN ods_payments p ON p.order_id = o.order_id
GROUP BY 1, 2

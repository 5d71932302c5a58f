SELECT date_trunc('minute', s.sold_at) AS window_start, p.tier, count(*) AS sales, sum(s.quantity * p.price) AS amount
FROM ods_sales s
JOIN dim_prices p ON p.item_id = s.item_id
GROUP BY 1, 2

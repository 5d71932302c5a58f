CREATE TABLE answer WITH (${APPEND}) AS
SELECT window_start, shop_id, `views`, place
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY `views` DESC, shop_id) AS place
  FROM (
    SELECT window_start, window_end, shop_id, COUNT(*) AS `views`
    FROM HOP(TABLE ods_views, DESCRIPTOR(viewed_at), INTERVAL '5' SECOND, INTERVAL '1' HOUR)
    GROUP BY window_start, window_end, shop_id
  )
)
WHERE place <= 10

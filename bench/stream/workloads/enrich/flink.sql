-- Flink has no lookup join to a file. ITEM does what one does with a full cache: it reads a map in memory.
CREATE TABLE answer WITH (${APPEND}) AS
SELECT v.viewed_at, v.event_id, v.user_id, i.category, v.amount
FROM (SELECT * FROM ods_views WHERE amount >= 400) v, LATERAL TABLE(ITEM(v.item_id)) AS i(category)

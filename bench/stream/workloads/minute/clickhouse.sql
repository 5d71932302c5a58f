-- Taking messages whole and parsing them a block at a time costs half the CPU of the JSONEachRow format.
CREATE TABLE ${DATABASE}.queue (message String) ENGINE = Kafka SETTINGS
  kafka_broker_list = '${KAFKA}', kafka_topic_list = '${PREFIX}views', kafka_group_name = '${DATABASE}', kafka_format = 'RawBLOB',
  kafka_num_consumers = ${CORES}, kafka_thread_per_consumer = 1, kafka_max_block_size = 1048576, kafka_poll_max_batch_size = 65536,
  kafka_flush_interval_ms = 1000;

CREATE TABLE ${DATABASE}.events (
  event_id Int64, user_id Int64, item_id Int64, shop_id Int64, city LowCardinality(String), amount Decimal(12, 2), viewed_at DateTime64(3, 'UTC')
) ENGINE = MergeTree ORDER BY viewed_at;

CREATE TABLE ${DATABASE}.minutes (
  window_start DateTime('UTC'), city LowCardinality(String),
  views SimpleAggregateFunction(sum, UInt64), amount SimpleAggregateFunction(sum, Decimal(38, 2)), users AggregateFunction(uniqExact, Int64)
) ENGINE = AggregatingMergeTree ORDER BY (window_start, city);

CREATE MATERIALIZED VIEW ${DATABASE}.to_minutes TO ${DATABASE}.minutes AS
SELECT toStartOfMinute(viewed_at) AS window_start, city, count() AS views, sum(amount) AS amount, uniqExactState(user_id) AS users
FROM ${DATABASE}.events GROUP BY window_start, city;

CREATE VIEW ${DATABASE}.answer AS
SELECT concatWithSeparator(',', window_start, city, sum(views), sum(amount), uniqExactMerge(users)) AS line
FROM ${DATABASE}.minutes GROUP BY window_start, city;

CREATE MATERIALIZED VIEW ${DATABASE}.to_events TO ${DATABASE}.events AS
WITH JSONExtract(message, 'Tuple(event_id Int64, user_id Int64, item_id Int64, shop_id Int64, city String, amount Decimal(12, 2), viewed_at String)') AS e
SELECT e.1 AS event_id, e.2 AS user_id, e.3 AS item_id, e.4 AS shop_id, e.5 AS city, e.6 AS amount, toDateTime64(left(e.7, 23), 3, 'UTC') AS viewed_at
FROM ${DATABASE}.queue

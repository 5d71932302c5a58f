CREATE TABLE ${DATABASE}.queue (
  event_id Int64, user_id Int64, item_id Int64, shop_id Int64, city LowCardinality(String), amount Decimal(12, 2), viewed_at DateTime64(3, 'UTC')
) ENGINE = Kafka SETTINGS
  kafka_broker_list = '${KAFKA}', kafka_topic_list = '${PREFIX}views', kafka_group_name = '${DATABASE}', kafka_format = 'JSONEachRow',
  kafka_num_consumers = ${CORES}, kafka_thread_per_consumer = 1, kafka_max_block_size = 1048576, kafka_poll_max_batch_size = 65536,
  kafka_flush_interval_ms = 1000, date_time_input_format = 'best_effort';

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

CREATE MATERIALIZED VIEW ${DATABASE}.to_events TO ${DATABASE}.events AS SELECT * FROM ${DATABASE}.queue

SET parallelism.default = ${CORES};
SET table.local-time-zone = UTC;
SET pipeline.object-reuse = true;
SET state.backend.type = ${BACKEND};
SET taskmanager.memory.managed.size = 768m;
SET execution.checkpointing.incremental = true;
SET execution.checkpointing.mode = EXACTLY_ONCE;
SET execution.checkpointing.interval = 10s;
SET execution.checkpointing.dir = file://${DIR}/checkpoints;
SET restart-strategy.type = none;
SET table.exec.mini-batch.enabled = ${MINI_BATCH};
SET table.exec.mini-batch.allow-latency = 1s;
SET table.exec.mini-batch.size = 20000;
SET rest.bind-address = 127.0.0.1;
SET rest.bind-port = 0;
SET jobmanager.bind-host = 127.0.0.1;
SET taskmanager.bind-host = 127.0.0.1;

CREATE TEMPORARY FUNCTION ITEM AS 'Item';

CREATE TEMPORARY TABLE ods_views (
  event_id BIGINT, user_id BIGINT, item_id BIGINT, shop_id BIGINT, city STRING, amount DECIMAL(12, 2), viewed_at TIMESTAMP_LTZ(3),
  WATERMARK FOR viewed_at AS viewed_at - INTERVAL '10' SECOND
) WITH ('topic' = '${PREFIX}views', ${JSON}, ${SOURCE});

CREATE TEMPORARY TABLE raw_orders (
  order_id BIGINT, user_id BIGINT, item_id BIGINT, city STRING, amount DECIMAL(12, 2), ordered_at BIGINT,
  event_time AS TO_TIMESTAMP_LTZ(ordered_at, 3), WATERMARK FOR event_time AS event_time - INTERVAL '10' SECOND
) WITH ('topic' = '${PREFIX}orders', ${JSON}, ${SOURCE});
CREATE TEMPORARY VIEW ods_orders AS SELECT order_id, city, event_time AS ordered_at FROM raw_orders;

CREATE TEMPORARY TABLE raw_payments (
  payment_id BIGINT, order_id BIGINT, `method` STRING, paid DECIMAL(12, 2), paid_at BIGINT,
  event_time AS TO_TIMESTAMP_LTZ(paid_at, 3), WATERMARK FOR event_time AS event_time - INTERVAL '10' SECOND
) WITH ('topic' = '${PREFIX}payments', ${JSON}, ${SOURCE});
CREATE TEMPORARY VIEW ods_payments AS SELECT order_id, paid, event_time AS paid_at FROM raw_payments;

CREATE TEMPORARY TABLE ods_sales (
  sale_id BIGINT, item_id BIGINT, quantity BIGINT, sold_at BIGINT,
  event_time AS TO_TIMESTAMP_LTZ(sold_at, 3), WATERMARK FOR event_time AS event_time - INTERVAL '10' SECOND
) WITH ('topic' = '${PREFIX}sales', ${JSON}, ${SOURCE});

CREATE TEMPORARY TABLE dim_prices (
  item_id BIGINT, tier STRING, price DECIMAL(12, 2), PRIMARY KEY (item_id) NOT ENFORCED,
  changed_at TIMESTAMP_LTZ(3) METADATA FROM 'value.source.timestamp' VIRTUAL, WATERMARK FOR changed_at AS changed_at - INTERVAL '10' SECOND
) WITH ('topic' = '${PREFIX}prices', 'value.format' = 'debezium-json', ${SOURCE});

${QUERY}

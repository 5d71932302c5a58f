sources:
  ods_sales:
    topic: ${PREFIX}sales
    partitions: ${CORES}
    key: item_id
    time: sold_at
    lateness: 10s
    columns: {sale_id: bigint, item_id: bigint, quantity: bigint, sold_at: {type: timestamp, format: epoch_ms}}
dimensions:
  dim_prices:
    topic: ${PREFIX}prices
    format: debezium
    key: item_id
    columns: {item_id: bigint, tier: text, price: "decimal(12,2)"}

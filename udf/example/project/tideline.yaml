name: cards
sources:
  ods_payments:
    time: paid_at
    id: [payment_id]
    key: card
    columns: {payment_id: bigint, paid_at: timestamp, card: text, succeeded: boolean}

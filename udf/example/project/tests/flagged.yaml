name: only a success within ten minutes of three failures is flagged
given:
  ods_payments:
    - {payment_id: 4, paid_at: 2026-03-02 00:05, card: tested, succeeded: true}
    - {payment_id: 1, paid_at: 2026-03-01 23:55, card: tested, succeeded: false}
    - {payment_id: 2, paid_at: 2026-03-01 23:58, card: tested, succeeded: false}
    - {payment_id: 3, paid_at: 2026-03-02 00:01, card: tested, succeeded: false}
    - {payment_id: 5, paid_at: 2026-03-02 00:06, card: tested, succeeded: true}
    - {payment_id: 6, paid_at: 2026-03-01 09:00, card: slow, succeeded: false}
    - {payment_id: 7, paid_at: 2026-03-01 09:05, card: slow, succeeded: false}
    - {payment_id: 8, paid_at: 2026-03-01 09:10, card: slow, succeeded: false}
    - {payment_id: 9, paid_at: 2026-03-01 09:11, card: slow, succeeded: true}
expect:
  dwd_flagged:
    - {payment_id: 4, card: tested, failures: 3, first_failure: 2026-03-01 23:55}

SELECT paid_at, payment_id, card, failures, first_failure
FROM card_testing(ods_payments, paid_at, card)

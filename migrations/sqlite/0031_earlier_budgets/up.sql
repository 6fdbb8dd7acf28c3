-- The budget that a payer had when a month began, for each month in which it was changed. Null is no budget.
CREATE TABLE earlier_budgets (
    payer TEXT NOT NULL,
    month TEXT NOT NULL,
    amount BIGINT,
    PRIMARY KEY (payer, month)
);

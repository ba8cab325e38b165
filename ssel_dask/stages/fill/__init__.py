"""The fill stage: one response from the chain's predictions and the row's other measured values."""

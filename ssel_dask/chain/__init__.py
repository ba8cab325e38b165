"""The chain's rules, as pure functions. Nothing here fits a model or knows a cluster."""

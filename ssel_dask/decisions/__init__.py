"""Check, suspects, suggest and panel: questions put to the predictive distribution."""

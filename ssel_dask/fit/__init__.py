"""A checked request, the run's claim, and the loop."""

"""Molecules and chemical formulas as features."""

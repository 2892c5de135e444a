"""Scoring found loads against sub-meters, with the papers' measures."""

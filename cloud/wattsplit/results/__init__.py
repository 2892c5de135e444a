"""What a home's analysis means: totals, views, prices, findings and scores. No HTTP, and no database."""

"""What `import wattsplit` offers: `disaggregate` with its `Result`, and `evaluate`. See docs/python.md."""

"""The report: served as pages, or written as one file, from the same templates. See docs/report.md."""

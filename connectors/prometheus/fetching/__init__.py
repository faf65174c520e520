"""Runs the queries (`reader`), and turns their results into a `Batch` (`batches`, `layout`, `changes`)."""

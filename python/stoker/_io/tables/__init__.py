"""The one table reader, `reading`, which gives Arrow columns. Most modules here import pyarrow."""

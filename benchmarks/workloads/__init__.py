"""One file for each job that is measured. benchmarks/harness/workload.py says what goes in it."""

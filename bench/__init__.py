"""Benchmarks and a load generator: `python -m bench --help`. See docs/performance.md."""

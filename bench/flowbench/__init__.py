"""Flow's benchmarks. `bench/run` sets them up; docs/performance.md gives the method and the results."""

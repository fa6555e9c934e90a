"""The sealed test network and its mocks, shared by the end-to-end tests and the benchmarks."""

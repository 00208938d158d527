"""Simulated card payments, for the demo, the tests and the benchmarks."""

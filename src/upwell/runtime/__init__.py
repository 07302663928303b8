"""Threads and counter-based random numbers for the compiled kernels."""

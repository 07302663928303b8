"""Threads, memory limits, the compiler and counter-based random numbers."""

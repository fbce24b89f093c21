"""The seeds of the fuzzers, and their quick runs."""

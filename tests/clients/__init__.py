"""Real clients, unchanged, against real servers. `make test-clients` runs these tests."""

"""What is found out before a plan runs: what users' code gives, simulated truths, and early faults."""

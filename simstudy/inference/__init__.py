"""The delta method, sandwiches, and Wald and t inference, for any fitted thing."""

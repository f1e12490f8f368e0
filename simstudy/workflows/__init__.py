"""Whatever loops over the stages: running, replaying, solving, and the rest."""

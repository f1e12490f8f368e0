"""Whatever loops over the stages: what each command does, and the machinery that they share."""

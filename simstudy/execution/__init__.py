"""Drawing and fitting blocks of replicates: here, in a sandbox, in workers or on a cluster."""

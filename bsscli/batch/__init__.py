"""Many recordings: finding them, and running their jobs on workers or a cluster."""

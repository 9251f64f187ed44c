"""What `auto` runs: its choice, its models and its post-filters."""

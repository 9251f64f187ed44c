"""What a recording holds, as plain data."""

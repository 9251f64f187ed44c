"""The measures of a separation against its references, on signals."""

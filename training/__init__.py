"""Makes the weights of the learned post-filter. It is no part of the installed package."""

"""Teaching numba the types of `lanes`, and compiling with it. Only a run that compiles imports this."""

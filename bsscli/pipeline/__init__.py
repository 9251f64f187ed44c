"""One recording from samples to sources and a report; `run.py` shows the whole way."""

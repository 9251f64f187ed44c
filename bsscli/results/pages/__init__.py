"""Offline HTML pages: a result to see and hear, its scores, and the index of a batch."""

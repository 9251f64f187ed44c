"""SIMD types, compilation and its cache, threads, and small-matrix algebra."""

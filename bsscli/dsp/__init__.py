"""Signal processing that knows nothing of sources: STFT, smoothing, covariances, regression, WPE, delays."""

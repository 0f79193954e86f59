"""From recordings to frames of features, with augmentation and the cache."""

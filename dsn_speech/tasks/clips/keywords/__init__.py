"""Classes that are words: detectors fitted against the sound that is shipped for a front end."""

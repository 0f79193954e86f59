"""From a folder of files to utterances with labels and splits, and what was found on the way."""

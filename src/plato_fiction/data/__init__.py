"""Files to sessions. Nothing here imports torch, except the topic encoder when it is used."""

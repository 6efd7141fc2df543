"""Sessions in, a tuned model out. `train.py` tells the whole run, from top to bottom."""

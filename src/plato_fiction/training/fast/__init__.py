"""What makes a step quick. The rest of training works without it."""

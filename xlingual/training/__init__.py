"""Statistics, and all that is estimated from them."""

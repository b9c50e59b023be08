"""Arrow streams of what the daemon holds, and SQL over them."""

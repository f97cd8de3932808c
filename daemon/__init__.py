"""One door: its engine, its store and the service around them."""

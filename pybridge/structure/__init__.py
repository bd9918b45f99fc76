"""What an element is: its nesting, its leaves, their specs, and options read against them."""

"""Words and types that every other package uses. It imports none of them."""

"""What the API and the pages show, worked out from a `History`. Nothing here knows of HTTP or of the database."""

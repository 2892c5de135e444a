"""The REST API: a module for each group of routes. `web/app.py` lists them."""

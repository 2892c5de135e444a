"""Recordings in, appliances and their energy out. Nothing here reads a user's file or a database."""

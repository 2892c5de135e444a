"""What each appliance uses, from one whole-house meter."""

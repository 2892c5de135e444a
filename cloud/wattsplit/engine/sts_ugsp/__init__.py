"""STS-UGSP (Li et al.). See docs/methods.md."""

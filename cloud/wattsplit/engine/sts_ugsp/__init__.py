"""STS-UGSP (Li et al., Sensors 23(8), 2023). See docs/methods.md."""

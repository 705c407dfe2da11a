"""Whether edited rows resemble the data, and whether the implausible ones affect the PDP."""

"""The benchmarks. As a regular package, this takes precedence over one of the same name that a peer installs."""

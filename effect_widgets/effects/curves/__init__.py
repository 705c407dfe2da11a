"""The curve methods: Ceteris Paribus, ICE, PDP, M-plot and ALE."""

"""The methods: cheap arithmetic on what the engines predict."""

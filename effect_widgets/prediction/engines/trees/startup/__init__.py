"""What happens until the numba kernel is loaded. No module here imports numba at the top."""

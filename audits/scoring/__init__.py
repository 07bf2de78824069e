"""The one place where images meet prototypes. `kernel` needs only torch and triton, `matrix` only NumPy."""

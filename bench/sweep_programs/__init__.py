"""Short programs from many fields, written as JAX's users write them, for sweep.py."""

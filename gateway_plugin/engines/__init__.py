"""Where the models run: embedded or on Triton, behind one protocol."""

"""Tables, spectra and pictures, read from and written to files."""

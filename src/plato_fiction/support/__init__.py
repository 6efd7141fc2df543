"""What every package may need: files, hardware, lazy imports, offline use and other libraries' private names."""

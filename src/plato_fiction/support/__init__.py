"""What every package may need: files, hardware, offline use and other libraries' private names."""

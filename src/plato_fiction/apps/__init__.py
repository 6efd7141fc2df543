"""What people see: the terminal, the web pages and the server."""

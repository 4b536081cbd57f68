"""Reading and writing files of any format, without ever losing anyone's work."""

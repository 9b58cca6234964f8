"""Files as people save them, read into observations. pandas splits the text and parses dates."""

"""The Python clients of a Henka server, blocking and asynchronous."""

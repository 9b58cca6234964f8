"""The values that the library, the client and the server exchange. Nothing here loads numba."""

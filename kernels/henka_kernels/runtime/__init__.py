"""Support that every kernel needs: compiling, named state, and saving that state as bytes."""

"""The forms in which data is stored, and the migrations from those of earlier releases.

They are apart from the API's models, so that either can change without the other.
"""

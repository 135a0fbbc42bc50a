"""Corpora, built datasets, and the streams of sessions cut from them."""

"""Readers and writers of files. No statistics."""

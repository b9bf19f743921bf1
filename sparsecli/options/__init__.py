"""One model per command, the source of its flags and recipe keys. No numerical library is imported here."""

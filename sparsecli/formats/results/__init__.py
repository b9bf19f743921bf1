"""Result files and checkpoints, written whole or not at all."""

"""The pictures and stacks that a restoration reads."""

"""What a restoration says about itself."""

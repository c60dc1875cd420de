"""Text2Brain: a text encoder and a 3-D generator."""

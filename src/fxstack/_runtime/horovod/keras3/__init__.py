"""What only Keras 3 needs. It is imported when the program imports Keras 3, and no sooner."""

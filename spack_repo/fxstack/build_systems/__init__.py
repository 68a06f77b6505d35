"""Base classes and directives that tie the recipes to the stacks."""

"""What a deployment costs, against an admin's work by hand."""

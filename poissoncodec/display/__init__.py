"""What is shown to people: pictures, and tables for notebooks."""

"""From a Program to text that a person can read and run."""

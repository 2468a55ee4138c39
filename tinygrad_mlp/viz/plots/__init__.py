"""Plots of training, made with matplotlib."""

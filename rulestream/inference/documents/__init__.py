"""Fitting the weights of a program to documents and their reviews."""

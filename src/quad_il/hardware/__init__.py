"""Crazyflies: the cflib link to a real one, and a software one to rehearse with."""

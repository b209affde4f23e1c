"""Answers as text. A layout shows all the rows that it is given; `policy.budget` picks them."""

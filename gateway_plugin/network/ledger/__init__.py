"""The record of work, scores and pay. It is also all that workers and replicas share.

Each module is a set of plain functions over a `Transaction`, whichever database is behind it.
"""

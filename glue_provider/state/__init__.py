"""What is kept between runs: its format, the conversion of older formats, and safe reading and writing.

Start with contents.py (what is kept) and store.py (which stored state a run gets).
"""

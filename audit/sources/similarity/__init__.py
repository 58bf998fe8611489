"""Whether frames show the same thing, with allowance for what a lossy codec or a resize does to them.

`thumbnails` compares single frames, `sequences` episodes that can both be decoded, and `signatures` an
episode with what was stored of it. Distances are in levels of 255.
"""

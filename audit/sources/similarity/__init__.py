"""Whether frames show the same thing, with allowance for what a lossy codec or a resize does to them.

`thumbnails` compares single frames, `sequences` two encodings of one episode frame by frame, and `signatures`
finds an episode among many. Distances are in levels of 255.
"""

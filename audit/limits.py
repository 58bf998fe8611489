"""Past these sizes, input is refused. Each is far above what real datasets bring."""

JSON_BYTES = 128 * 2**20
JSON_DEPTH = 32
SETTINGS_BYTES = 4 * 2**20
PARAMETERS = 2_000
FRAME_PIXELS = 8192 * 8192

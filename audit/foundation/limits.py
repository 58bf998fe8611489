"""Past these sizes, input is refused. Each is far above what real datasets bring."""

JSON_BYTES = 128 * 2**20
JSON_DEPTH = 32
SETTINGS_BYTES = 4 * 2**20
SIDECAR_PARAMETERS = 2_000
FRAME_PIXELS = 8192 * 8192
HDF5_VALUES = 2**25
STATE_VALUES = 10_000

# Whatever the recorder wrote opens. Past these, parameters are no longer analysed one by one.
ARRAY_ELEMENTS = 256
COLUMNS = 2_000

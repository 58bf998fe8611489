"""Questions asked of a catalog. Each answers with a document or plain data, and prints nothing."""

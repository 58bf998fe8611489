"""What every layer uses: errors, findings, wording, progress, and small general tools."""

"""Files as runs of checked records, whatever those hold: paths, compression, framing, damage and output."""

"""From a file or frame to named columns of cells that are not yet interpreted."""

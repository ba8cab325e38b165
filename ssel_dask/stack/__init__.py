"""One stack for every stage: cross-fit the members, weigh them, and calibrate what comes out."""

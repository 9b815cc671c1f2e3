"""SDCN, WOA-BPNN and the TUA paper's front end: the methods that work on openSMILE's features."""

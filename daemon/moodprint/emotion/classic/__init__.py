"""SDCN and WOA-BPNN, on openSMILE features. They require the `classic` extra and no Hub model."""

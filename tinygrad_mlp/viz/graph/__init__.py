"""The computation graph: read from the engine, folded, and drawn by Graphviz."""

"""Array type names and ONNX sessions, which the routing and judging methods share."""

"""The proxy that every transport uses: read a request, route it, try nodes, read the reply."""

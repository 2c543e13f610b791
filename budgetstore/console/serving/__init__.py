"""From a server's request to a page: mounting, access, routing and headers."""

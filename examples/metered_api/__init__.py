"""A FastAPI application that meters a paid endpoint for each tenant."""

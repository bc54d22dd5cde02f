"""Finding, checking and launching runbooks."""

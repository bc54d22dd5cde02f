"""Reading, checking and changing objects of any kind, for users' own runbooks."""

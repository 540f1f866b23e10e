# Sample data.
id: marketing
name: Marketing
type: Domain Team
members:
  - {emailAddress: carl@example.com, role: Owner}

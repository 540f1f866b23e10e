# Sample data.
id: checkout
name: Checkout
type: Domain Team
description: The basket, orders and payments.
members:
  - {emailAddress: paula@example.com, role: Owner}

# Sample data.
apiVersion: v1.0.0
kind: DataProduct
id: orders
name: Orders
status: active
team:
  name: checkout
description:
  purpose: Orders for reports and models.
outputPorts:
  - {name: warehouse, contractId: orders}

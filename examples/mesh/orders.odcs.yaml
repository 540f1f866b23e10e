# Sample data.
apiVersion: v3.2.0
kind: DataContract
id: orders
name: Orders
version: 1.0.0
status: active
team:
  name: checkout
description:
  purpose: Every order placed in the shop, one row for each.
servers:
  - {server: prod, type: postgres, host: warehouse.example.com, port: 5432, database: shop, schema: sales}
schema:
  - name: orders
    properties:
      - {name: order_id, logicalType: string, primaryKey: true, description: The number that the customer sees.}
      - {name: amount, logicalType: number, description: "The total with VAT, in €.", examples: [84.9]}
      - {name: email, logicalType: string, classification: restricted, description: Where the confirmation went.}
slaProperties:
  - {property: latency, value: 15, unit: min}
customProperties:
  - {property: noticePeriod, value: P3M}

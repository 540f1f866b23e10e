# Sample data.
id: campaign-reports
provider: {dataProductId: orders, outputPortId: warehouse}
consumer: {teamId: marketing}
info:
  purpose: Revenue for each campaign.
terms:
  columns: [orders.order_id, orders.amount]
  principal: marketing_ro

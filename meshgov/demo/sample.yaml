# Sample data: the teams, people and products of a made-up online shop.
# A column is [name, type, classification, meaning, example, example].
# With `key`, the first column is the primary key. A table with no `clock` gets the column loaded_at.
people:
  admin: [Adrian Cole, admin]
  olga: [Olga Brandt, compliance]
  paula: [Paula Mendes]
  tomas: [Tomas Novak]
  carl: [Carl Jensen]
  mia: [Mia Rossi]
  fiona: [Fiona Walsh]
  noor: [Noor Haddad]
  lena: [Lena Fischer]
  sam: [Sam Okafor]
  yuki: [Yuki Tanaka]
  ben: [Ben Carter]

teams:
  checkout: {name: Checkout, description: "The basket, orders and payments.", schema: sales, Owner: [paula], Approver: [tomas]}
  marketing: {name: Marketing, description: "Campaigns, attribution and the newsletter.", schema: growth, Owner: [carl], Member: [mia, ben]}
  finance: {name: Finance, description: "Bookkeeping, tax and forecasts.", schema: ledger, Owner: [fiona]}
  customers: {name: Customer Care, description: "Accounts, consent and support.", schema: crm, Owner: [noor]}
  logistics: {name: Logistics, description: "Warehouses, stock and delivery.", schema: supply, Owner: [lena], Member: [sam]}
  science: {name: Data Science, description: "Recommendations and forecasting models.", schema: models, Owner: [yuki]}

products:
  orders:
    name: Orders
    key: true
    clock: placed_at
    team: checkout
    purpose: Every order placed in the web shop and the apps since 2021, one row for each order.
    limitations: Test orders and orders by staff are left out.
    tags: [sales, core]
    promises: {latency: [15, min], retention: [7, y], availability: ["99.9", "%"]}
    columns:
      - [order_id, string, internal, The order number that the customer sees., A-10231, A-10232]
      - [placed_at, timestamp, internal, "When the customer confirmed the order, in UTC.", "2026-03-14 09:21:00", "2026-03-14 09:24:30"]
      - [customer_id, string, confidential, Who ordered. It joins to Customer Profiles., C-5521, C-0874]
      - [amount, number, internal, "The total after discounts, with VAT, in euros.", 84.9, 19.5]
      - [channel, string, internal, "Where it was placed: web, ios or android.", web, ios]
      - [country, string, public, "Where it is delivered, as an ISO code.", DE, PT]
      - [email, string, restricted, Where the confirmation was sent., kim@example.com, jo@example.org]
  payments:
    name: Payments
    key: true
    team: checkout
    purpose: Each attempt to pay for an order, with its outcome and fee.
    tags: [sales, finance]
    notice: P6M
    promises: {latency: [1, h], retention: [10, y]}
    columns:
      - [payment_id, string, internal, One attempt to pay., P-88120, P-88121]
      - [order_id, string, internal, The order that it pays for., A-10231, A-10232]
      - [method, string, internal, "Card, transfer, wallet or invoice.", card, invoice]
      - [outcome, string, internal, "Captured, declined or refunded.", captured, declined]
      - [fee, number, confidential, "What the payment provider charged us, in euros.", 1.27, 0.35]
      - [card_last4, string, restricted, The last four digits of the card., "4242", "0005"]
  assortment:
    name: Assortment
    key: true
    team: checkout
    purpose: Everything that the shop sells today, with its category and list price.
    tags: [core, reference]
    automatic: true
    promises: {frequency: [1, d]}
    columns:
      - [sku, string, public, The article number., TENT-2P-GRN, MUG-035]
      - [title, string, public, The name in the shop., Two-person tent, Enamel mug]
      - [category, string, public, The top level of the navigation., Camping, Kitchen]
      - [list_price, number, public, "Before discounts, with VAT, in euros.", 189, 9.9]
      - [purchase_price, number, confidential, "What we pay the supplier, in euros.", 92.4, 2.1]
  profiles:
    name: Customer Profiles
    key: true
    team: customers
    purpose: One row for each registered customer, with contact details and consent.
    usage: Contact customers only where newsletter_consent is true.
    tags: [customers, core, gdpr]
    notice: P1M
    promises: {latency: [1, h]}
    columns:
      - [customer_id, string, confidential, The customer's lasting id., C-5521, C-0874]
      - [registered_on, date, internal, The day on which the account was opened., "2023-05-02", "2025-11-19"]
      - [segment, string, internal, "New, regular or lapsed.", regular, new]
      - [newsletter_consent, boolean, internal, Whether they have agreed to marketing mail., true, false]
      - [full_name, string, restricted, The name on the account., Kim Sample, Jo Sample]
      - [email, string, restricted, The address with which they sign in., kim@example.com, jo@example.org]
  tickets:
    name: Support Tickets
    key: true
    team: customers
    purpose: Every conversation with support, with its topic and how long it took.
    tags: [customers]
    promises: {frequency: [1, d], retention: [2, y]}
    columns:
      - [ticket_id, string, internal, One conversation., T-3301, T-3302]
      - [order_id, string, internal, "The order that it is about, if any.", A-10231, A-10232]
      - [topic, string, internal, What the agent filed it under., late delivery, refund]
      - [hours_to_solve, number, internal, From the first message to the last., 3.5, 26]
      - [transcript, string, restricted, What was said. It may hold anything., Where is my parcel?, The mug arrived chipped.]
  shipments:
    name: Shipments
    key: true
    clock: delivered_at
    team: logistics
    purpose: Each parcel from the warehouse door to the customer's.
    tags: [delivery]
    automatic: true
    promises: {latency: [30, min], availability: ["99.5", "%"]}
    columns:
      - [parcel_id, string, internal, The carrier's tracking number., JD-77120, JD-77121]
      - [order_id, string, internal, The order that it belongs to., A-10231, A-10232]
      - [carrier, string, internal, Who delivers it., Northpost, Cityrider]
      - [delivered_at, timestamp, internal, "When it was handed over, in UTC.", "2026-03-16 11:02:00", "2026-03-15 17:40:00"]
      - [street_address, string, restricted, Where it was delivered., 1 Sample Street, 2 Example Road]
  stock:
    name: Stock Levels
    team: logistics
    purpose: How much of each article lies in each warehouse, counted every night.
    tags: [delivery, reference]
    automatic: true
    promises: {frequency: [1, d]}
    columns:
      - [sku, string, public, The article number., TENT-2P-GRN, MUG-035]
      - [site, string, internal, The warehouse., Leipzig, Porto]
      - [on_hand, integer, internal, Units on the shelf., 41, 1260]
      - [counted_on, date, internal, The day of the count., "2026-03-14", "2026-03-14"]
  revenue:
    name: Monthly Revenue
    team: finance
    purpose: Booked revenue and margin by month and country, as reported to the board.
    limitations: A month can change until the fifth working day of the next.
    tags: [finance]
    promises: {frequency: [1, month], retention: [10, y]}
    columns:
      - [month, date, internal, The first day of the month., "2026-01-01", "2026-02-01"]
      - [country, string, public, Where the revenue is taxed., DE, PT]
      - [net_revenue, number, confidential, "Without VAT and returns, in euros.", 1840200, 212750]
      - [margin, number, confidential, "Gross margin, as a share of net revenue.", 0.41, 0.38]
  campaigns:
    name: Campaign Results
    team: marketing
    purpose: Spend, clicks and orders for each campaign and day.
    tags: [marketing]
    promises: {frequency: [1, d]}
    columns:
      - [campaign, string, internal, The campaign's name., spring-sale, brand-search]
      - [day, date, internal, The day in UTC., "2026-03-13", "2026-03-14"]
      - [clicks, integer, internal, Visits that it brought., 5120, 860]
      - [spend, number, confidential, "What it cost, in euros.", 1450, 310]
  clicks:
    name: Clickstream
    clock: seen_at
    team: marketing
    purpose: Page views and searches in the shop, as they happen.
    tags: [marketing, streaming]
    server: {type: kafka, host: "kafka.example.com:9092", format: json}
    price: 300
    promises: {latency: [5, s], retention: [30, d]}
    columns:
      - [session_id, string, confidential, One visit., s-91f2, s-04ab]
      - [seen_at, timestamp, internal, "When the page was opened, in UTC.", "2026-03-14 09:18:02", "2026-03-14 09:18:40"]
      - [page, string, internal, The path of the page., /camping, /basket]
      - [search_term, string, internal, What was typed into the search box., tent, mug]
      - [ip_address, string, restricted, Where the visit came from., 192.0.2.10, 198.51.100.7]
  churn:
    name: Churn Scores
    team: science
    purpose: How likely each customer is to stop ordering within 90 days.
    limitations: Not reliable for customers with fewer than two orders.
    tags: [customers, models]
    server: {type: s3, location: "s3://example-lake/churn/", format: parquet}
    price: 450
    promises: {frequency: [7, d]}
    columns:
      - [customer_id, string, confidential, The customer that is scored., C-5521, C-0874]
      - [score, number, internal, From 0 (stays) to 1 (leaves)., 0.12, 0.81]
      - [main_reason, string, internal, The feature that weighed most., late delivery, price]
  forecast:
    name: Demand Forecast
    team: science
    purpose: Expected sales of each article for the next twelve weeks.
    tags: [delivery, models]
    server: {type: s3, location: "s3://example-lake/forecast/", format: parquet}
    automatic: true
    promises: {frequency: [7, d]}
    columns:
      - [sku, string, public, The article number., TENT-2P-GRN, MUG-035]
      - [week, date, internal, The Monday of the week., "2026-03-16", "2026-03-23"]
      - [expected_units, integer, internal, The middle estimate., 35, 410]

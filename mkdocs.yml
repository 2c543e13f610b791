site_name: budgetstore
site_description: Spending caps that hold across processes and retries, in your own database.
site_dir: .site
strict: true
hooks: [docs/site_files.py]
watch: [README.md, CHANGELOG.md, ARCHITECTURE.md]

not_in_nav: examples/*/README.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  navigation_depth: 3

markdown_extensions:
  - toc: { permalink: true }

nav:
  - Start:
      - README.md
      - docs/concepts.md
      - docs/flask.md
      - docs/fastapi.md
      - docs/celery.md
      - docs/llm.md
      - docs/testing.md
      - examples/README.md
  - Guides:
      - Caps:
          - docs/lifecycle.md
          - docs/trees.md
          - docs/periods.md
          - docs/limits.md
          - docs/units.md
          - docs/transactions.md
          - docs/leases.md
      - Billing:
          - docs/credits.md
          - docs/debt.md
          - docs/credit-changes.md
          - docs/plans.md
          - docs/seats.md
          - docs/postpaid.md
          - docs/recording.md
          - docs/webhooks.md
          - docs/recipes.md
      - Reports:
          - docs/console.md
          - docs/spending.md
          - docs/statements.md
          - docs/customers.md
          - docs/support.md
          - docs/following.md
  - Operate:
      - docs/production.md
      - docs/existing-applications.md
      - docs/deploys.md
      - docs/operations.md
      - docs/erasing.md
      - docs/pgbouncer.md
      - docs/citus.md
  - Reference:
      - docs/reference.md
      - docs/commands.md
      - docs/frameworks.md
      - docs/llm-prices.md
      - docs/export-format.md
      - docs/guarantees.md
      - docs/performance.md
      - CHANGELOG.md
      - ARCHITECTURE.md
